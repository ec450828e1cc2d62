"""The inside half of scripts/world: runs one command beside two mock sites."""

import os
import signal
import sys

from .state import World


def main(who, *command):
    world = World()
    if who == "root" and not world.has_root:
        sys.exit("scripts/world: --root needs a world started by root")
    account = getattr(world, who)
    world.site("example.com")
    world.site("other.example.org")
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    status = account.start(*(command or ["bash"]), env={"TERM": os.environ.get("TERM")},
                           stdin=None, stdout=None, stderr=None, start_new_session=False).wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
