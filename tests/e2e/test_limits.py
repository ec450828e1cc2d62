"""--time, --memory and --processes hold for the whole tree. The world delegates no cgroup."""

import pytest

from world.layout import PYTHON

HOLD_MEMORY = """
import os, sys, time
for _ in range(4):
    ready, tell = os.pipe()
    if os.fork() == 0:
        os.setsid()
        held = b"x" * (60 << 20)
        os.write(tell, b".")
        time.sleep(600)
    os.read(ready, 1)
time.sleep(float(sys.argv[1]))
"""
FORK_40 = """
import os, sys, time
for count in range(40):
    try:
        if os.fork() == 0:
            time.sleep(600)
    except BlockingIOError:
        sys.exit(f"refused after {count}")
time.sleep(float(sys.argv[1]))
"""


def test_time_ends_a_tree_that_ignores_signals(world, anyone):
    result = anyone.box("trap '' TERM HUP INT; setsid sleep 600 & sleep 600", "--time", "1s")
    assert result.status == 124 and "time" in result.err
    assert not world.find("sleep", "600")


def test_a_run_within_its_limits_is_undisturbed(anyone):
    result = anyone.box("exit 3", "--time", "1h", "--memory", "1G", "--processes", "100")
    assert (result.status, result.err) == (3, "")


def test_memory_is_summed_over_the_tree(anyone):
    anyone.hako("--memory", "1G", PYTHON, "-c", HOLD_MEMORY, 0.5).ok()
    result = anyone.hako("--memory", "160M", PYTHON, "-c", HOLD_MEMORY, 600)
    assert result.status == 124 and "memory" in result.err


def test_memory_in_files_of_dev_shm_counts(user):
    script = "head -c 200M /dev/zero > /dev/shm/held && sleep $0"
    user.hako("--memory", "1G", "sh", "-c", script, 0).ok()
    result = user.hako("--memory", "100M", "sh", "-c", script, 10)
    assert result.status == 124 or "No space" in result.err


def test_reserved_address_space_is_not_memory(user):
    user.hako("--memory", "200M", PYTHON, "-c",
              "import mmap, time; m = mmap.mmap(-1, 8 << 30, prot=0); time.sleep(0.5)").ok()


def test_processes_makes_fork_fail(user):
    user.hako("--processes", "100", PYTHON, "-c", FORK_40, 0).ok()
    result = user.hako("--processes", "20", PYTHON, "-c", FORK_40, 0)
    assert "refused after" in result.err and 10 < int(result.err.split()[2]) < 20


def test_processes_cannot_be_raised_from_inside(user):
    assert user.hako("--processes", "20", "prlimit", "--nproc=100", "true").status == 1


def test_the_users_other_processes_do_not_count(user):
    for _ in range(15):
        user.start("sleep", "600")
    assert user.box("echo a | cat | cat", "--processes", "10").ok() == "a\n"


def test_processes_holds_for_root(root):
    root.hako("--processes", "100", PYTHON, "-c", FORK_40, 0.5).ok()
    result = root.hako("--processes", "20", PYTHON, "-c", FORK_40, 600)
    assert result.status == 124 and "process" in result.err


def test_explain_says_that_limits_without_a_cgroup_are_approximate(user):
    assert "approximate" in user.hako("explain", "--memory", "1G", "--processes", "20").ok()


@pytest.mark.parametrize("flag, value", [
    ("--time", "soon"), ("--time", "-1s"), ("--time", "9" * 30 + "h"), ("--memory", "1X"),
    ("--memory", "9" * 15 + "G"), ("--processes", "1.5"), ("--processes", "-3")])
def test_a_bad_limit_is_refused(user, flag, value):
    result = user.box("echo started", flag, value)
    assert (result.status, result.out) == (125, "") and flag in result.err
