"""enter.py COMMAND...: builds a world, runs COMMAND as its administrator, and removes it.

Started by an ordinary user, the world lives in a user namespace that has one user id. The
administrator is then that same user with capabilities, and there is no root.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])

from world import layout, network, rootfs  # noqa: E402

KEPT_VARIABLES = ("HAKO_TEST_", "PYTEST_", "TERM", "COLUMNS", "NO_COLOR")


def leave_interrupts_to_the_command():
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)


def be_init(scratch, command):
    folder = Path.cwd()
    os.umask(0o022)
    rootfs.build_and_enter(scratch, layout.build_folder())
    environment = {k: v for k, v in os.environ.items() if k.startswith(KEPT_VARIABLES)}
    os.environ.clear()
    os.environ.update(environment, PATH=layout.PATH, LANG="C.UTF-8", PYTHONDONTWRITEBYTECODE="1",
                      PYTHONPATH=sys.path[0])
    network.build()
    child = subprocess.Popen(command, cwd=folder if folder.is_dir() else "/")
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def start(command):
    unshare = ["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--net", "--ipc", "--uts",
               "--pid", "--kill-child"]
    if os.geteuid() != 0:
        unshare += [f"--map-user={layout.USER_ID}", f"--map-group={layout.USER_ID}", "--keep-caps"]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="hako-world-", dir="/var/tmp") as scratch:
        return subprocess.call(unshare + layout.enter_command("--init", scratch, *command))


if __name__ == "__main__":
    leave_interrupts_to_the_command()
    if sys.argv[1] == "--init" and os.getpid() == 1:
        sys.exit(be_init(Path(sys.argv[2]), sys.argv[3:]))
    sys.exit(start(sys.argv[1:]))
