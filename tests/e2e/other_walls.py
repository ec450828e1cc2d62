import os
def of(module, test):
    return os.environ.get("HAKO_TEST_WALL", "").split()
