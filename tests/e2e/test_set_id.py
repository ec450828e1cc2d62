"""No file from a box is set-user-ID or set-group-ID on the host."""

import stat

import pytest

from world import layout

pytestmark = pytest.mark.also_unbrokered

SET_ID = stat.S_ISUID | stat.S_ISGID
PYTHON = f"{layout.PYTHON} -c 'import ctypes, os, stat; "
CHANGES = {
    "chmod": "touch f && chmod 6755 f",
    "from elsewhere": "mkdir d && touch f && ln -s $PWD/f d/l && cd d && chmod 6755 ../d/l",
    "fchmod": PYTHON + "os.fchmod(os.open(\"f\", os.O_CREAT), 0o6755)'",
    "through /proc": "exec 7>f && chmod 6755 /proc/self/fd/7",
    "install": "install -m 6755 /bin/true f",
    "tar": "tar -C /bin --mode 6755 --transform s/true/f/ -c true | tar -xpo",
}
CREATIONS = {
    "open": PYTHON + "os.open(\"f\", os.O_CREAT, 0o6755)'",
    "mknod": PYTHON + "os.mknod(\"f\", stat.S_IFREG | 0o6755)'",
    "unnamed": PYTHON + "os.link(\"/proc/self/fd/%d\" % os.open(\".\", os.O_TMPFILE | os.O_RDWR, "
                        "0o6755), \"f\", src_dir_fd=0)'",
    "openat2": PYTHON + "exit(ctypes.CDLL(None).syscall(437, -100, b\"f\", (ctypes.c_uint64 * 3)"
                        "(os.O_CREAT, 0o6755, 0), ctypes.c_size_t(24)) < 0)'",
}
LEASE = ('import fcntl, signal, threading; signal.signal(signal.SIGIO, signal.SIG_IGN); '
         'held = os.open("f", 0); fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_RDLCK); '
         'threading.Timer(0.3, os.close, [held]).start(); ')


def mode(account, path):
    return stat.S_IMODE(account.path(path).stat().st_mode)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_of_mode_goes_through_without_the_bits(anyone, name):
    result = anyone.box(CHANGES[name])
    assert (result.status, mode(anyone, "f")) == (0, 0o755) and "left off" in result.err
    anyone.sh(f"rm -rf f d; {CHANGES[name]}").ok()
    assert mode(anyone, "f") == 0o6755


@pytest.mark.parametrize("name", CREATIONS)
def test_no_file_is_created_with_them(anyone, name):
    result = anyone.box(CREATIONS[name])
    absent = name == "openat2" and anyone.world.brokered
    assert result.status == 1 and not anyone.path("f").exists()
    assert ("set-id file" in result.err) != absent
    assert anyone.box(CREATIONS[name].replace("0o6755", "0o755") + " && rm f").status == int(absent)
    anyone.sh(CREATIONS[name]).ok()
    assert mode(anyone, "f") & SET_ID == SET_ID


@pytest.mark.brokered_only
@pytest.mark.parametrize("first", ["", LEASE], ids=["at once", "after a lease"])
def test_a_file_that_has_them_cannot_be_changed_and_keep_them(user, first):
    script = PYTHON + first + 'import mmap; mmap.mmap(os.open("f", os.O_RDWR), 0)[:3] = b"new"\''
    user.sh(f"echo old >f; chmod 6755 f; {script}").ok()
    assert (mode(user, "f"), user.path("f").read_text()) == (0o6755, "new\n")
    user.sh("echo old >f; chmod 6755 f").ok()
    assert user.box("cat f").ok() == "old\n" and mode(user, "f") == 0o6755
    user.box(script).ok()
    assert (mode(user, "f"), user.path("f").read_text()) == (0o755, "new\n")


def test_a_folder_keeps_them(user):
    result = user.box("mkdir d && chmod 2775 d && git init -q --shared d/r")
    assert (result.status, result.err, mode(user, "d")) == (0, "", 0o2775)


def test_they_open_no_way_round_a_guard_or_a_read_only_folder(anyone):
    files = [anyone.write(".envrc", ""), anyone.write("~/shown/f", ""), anyone.write("~/own", "")]
    for file in files:
        is_held = file.name == ".envrc" and anyone.world.brokered
        assert anyone.box(f"chmod 4777 {file}", "--ro", "../shown").status == (0 if is_held else 1)
        assert mode(anyone, file) == 0o644


def test_a_box_inside_a_box_refuses_them(user):
    assert user.box("touch f && hako chmod 4755 f", "--nested").status == 1
    assert mode(user, "f") == 0o644
    user.box("hako chmod 755 f", "--nested").ok()
