"""The system calls that Python's standard library lacks."""

import ctypes
import os

CLONE_NEWNET = 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC = 1, 2, 4, 8
MS_BIND, MS_REC = 0x1000, 0x4000

_AT_FDCWD, _AT_RECURSIVE, _MNT_DETACH, _SYS_MOUNT_SETATTR = -100, 0x8000, 2, 442
_SYS_LANDLOCK_CREATE_RULESET = 444
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result, what):
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")


def landlock_abi():
    return _libc.syscall(_SYS_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1)


def mount(source, target, kind="", flags=0, options=""):
    _check(_libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(),
                       ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def bind(source, target):
    mount(source, target, flags=MS_BIND | MS_REC)


def make_read_only(target):
    attributes = (ctypes.c_uint64 * 4)(MS_RDONLY)
    _check(_libc.syscall(_SYS_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), _AT_RECURSIVE,
                         attributes, ctypes.c_size_t(32)), f"make {target} read-only")


def unmount(target):
    _check(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount {target}")


def pivot_root(root):
    os.chdir(root)
    _check(_libc.pivot_root(b".", b"."), "pivot_root")
    unmount(".")
    os.chdir("/")


def join_network(descriptor):
    """Moves the calling thread, and no other, to a network namespace."""
    _check(_libc.setns(descriptor, CLONE_NEWNET), "setns")


def leave_network():
    _check(_libc.unshare(CLONE_NEWNET), "unshare")
