"""Ways to make the world look like a machine on which a box is hard to build."""

import errno
from pathlib import Path

from . import kernel


def without(feature, error=errno.EPERM):
    """A command prefix that makes a feature's system calls fail: see tests/programs/without.c."""
    return ["probe-without", feature, str(error)]


def restrict_with_apparmor(world):
    """Ubuntu 24.04 lets a user namespace be made, and refuses the mounts. Returns a prefix."""
    world.mount("tmpfs", "/proc/sys/kernel", "tmpfs", options="mode=755")
    Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    return without("mount", errno.EACCES)


def mask_proc(world):
    """What a container engine does to /proc."""
    world.mount("/dev/null", "/proc/version", flags=kernel.MS_BIND)
