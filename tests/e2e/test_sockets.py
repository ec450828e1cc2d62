"""--socket, --display, --x11 and --gpu share what they name, and nothing beside it."""

import errno
import os
import socket
import stat
import struct
import threading
from pathlib import Path

import pytest

from world import layout
from world.live import LiveBox

WARNING = "amounts to the host"


def unix_server(world, account, path):
    """Greets each client with the socket's name."""
    path = account.path(path)
    account.mkdir(path.parent)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o777)
    listener.listen()

    def greet():
        try:
            while True:
                with listener.accept()[0] as peer:
                    peer.sendall(path.name.encode())
        except OSError:
            listener.close()

    threading.Thread(target=greet, daemon=True).start()
    world.remove_later(path)
    world.defer(listener.shutdown, socket.SHUT_RDWR)
    return path


def greeting(path):
    return (f"{layout.PYTHON} -c 'import socket, sys; s = socket.socket(socket.AF_UNIX);"
            f" s.connect(sys.argv[1]); print(s.recv(99).decode())' {path}")


def test_only_the_named_socket_is_reached(world, anyone):
    named = unix_server(world, anyone, "/run/service/a.sock")
    other = unix_server(world, anyone, "/run/service/b.sock")
    assert anyone.box(greeting(named)).status == 1
    spelled = "/var/run/service/a.sock"
    result = anyone.box(f"{greeting(named)} && {greeting(spelled)} && ! test -e {other}"
                        f" && ! chmod 0 {named} 2>/dev/null", "--socket", spelled)
    assert (result.ok(), result.err) == ("a.sock\n" * 2, "")


def test_a_socket_in_run_is_also_found_through_var_run(world, user):
    unix_server(world, user, "/run/db/a.sock")
    assert os.path.realpath("/var/run") == "/run"
    assert user.box(greeting("/var/run/db/a.sock"), "--socket", "/run/db/a.sock").ok() == "a.sock\n"


@pytest.mark.parametrize("path, words", [("missing", "start its server"), ("README", "no socket"),
                                         (".", "no socket")])
def test_what_is_no_socket_is_refused(user, path, words):
    result = user.box("true", "--socket", path)
    assert result.status == 125 and words in result.err


def test_a_link_that_a_box_could_have_made_is_refused(world, user):
    user.symlink("db.sock", unix_server(world, user, "~/private/a.sock"))
    result = user.box("true", "--socket", "db.sock")
    assert result.status == 125 and "could have made" in result.err


@pytest.mark.parametrize("path, name", [
    ("/run/docker.sock", "Docker"), ("/run/dbus/system_bus_socket", "D-Bus"),
    (f"/run/user/{layout.USER_ID}/bus", "D-Bus"), ("/tmp/tmux-7/default", "tmux"),
    ("/tmp/.X11-unix/X0", "X11"), ("/run/podman/podman.sock", "container"),
])
@pytest.mark.parametrize("flag", ["--socket", "--ro"])
def test_a_socket_that_amounts_to_the_host_gets_a_warning(world, user, path, name, flag):
    unix_server(world, user, path)
    result = user.box(greeting(path), flag, path, "--quiet")
    assert result.ok() and name in result.err and result.err.count(WARNING) == 1


def test_such_a_socket_is_known_by_its_variable(world, user):
    path = unix_server(world, user, "~/engine/api")
    assert user.box("true", "--socket", path).err == ""
    assert WARNING in user.box("true", "--socket", path, env={"DOCKER_HOST": f"unix://{path}"}).err


# Where Landlock does not judge sockets, a mount and a trap do.
WAYS = pytest.mark.parametrize("prefix, flags", [
    ([], []), ([], ["--nested"]), (["probe-without", "landlock", errno.ENOSYS], []),
    ([], ["--read-only"])], ids=["usual", "nested", "no Landlock", "read-only"])


@WAYS
def test_a_host_socket_in_a_shared_folder_takes_the_flag(world, anyone, prefix, flags):
    paths = ["run/a.sock", "node_modules/x/b.sock", "../granted/c.sock"]
    for path in paths:
        unix_server(world, anyone, path)
    anyone.symlink("soft", "node_modules/x/b.sock")
    flags = [*flags, "--ro", "../granted"]
    box = LiveBox(anyone, *flags, prefix=prefix)
    unix_server(world, anyone, "late.sock")
    for path in [*paths, "soft", "late.sock", f"{anyone.project}/run/../late.sock"]:
        status, output = box.run(greeting(path))
        assert status == 1 and ("Permission denied" in output or "refused" in output), path
    box = LiveBox(anyone, *flags, *(word for path in paths for word in ["--socket", path]),
                  prefix=prefix)
    assert [box.ok(greeting(path)) for path in paths] == ["a.sock\n", "b.sock\n", "c.sock\n"]


# One thread connects again and again, while another swaps the address and the socket.
SWAPPER = """
import ctypes, os, socket, struct, sys, threading, time
libc = ctypes.CDLL(None)
sys.setswitchinterval(1e-5)
names = [struct.pack("H14s", socket.AF_UNIX, b"nothing"),
         struct.pack("H14s", socket.AF_UNIX, b"late.sock"),
         struct.pack("H14s", socket.AF_INET, bytes([0, 9, 127, 0, 0, 1]))]
name = ctypes.create_string_buffer(16)
unix, other = socket.socket(socket.AF_UNIX), socket.socket()
fd = os.dup(unix.fileno())
def swap():
    while True:
        for each in names:
            os.dup2((other if each is names[2] else unix).fileno(), fd)
            name.raw = each
threading.Thread(target=swap, daemon=True).start()
end = time.time() + int(sys.argv[1])
while time.time() < end:
    if libc.connect(fd, name, 16) == 0:
        sys.exit(unix.recv(99).decode())
"""
NO_LANDLOCK = ["probe-without", "landlock", errno.ENOSYS]
BROKERED_WAYS = pytest.mark.parametrize("prefix", [[], NO_LANDLOCK], ids=["usual", "no Landlock"])


@BROKERED_WAYS
def test_no_race_reaches_a_socket_that_the_host_makes_during_a_run(world, user, prefix):
    user.write("swapper.py", SWAPPER)
    box = LiveBox(user, prefix=prefix)
    unix_server(world, user, "late.sock")
    assert box.run(f"{layout.PYTHON} swapper.py 2") == (0, "")
    outside = user.sh(f"{layout.PYTHON} swapper.py 50")
    assert (outside.status, outside.err) == (1, "late.sock\n")


@BROKERED_WAYS
def test_a_socket_in_a_toolchain_folder_takes_the_flag_too(world, user, prefix):
    path = unix_server(world, user, "~/.cargo/bin/a.sock")
    box = LiveBox(user, prefix=prefix, env={"PATH": f"{path.parent}:{user.env['PATH']}"})
    status, output = box.run(greeting(path))
    assert status == 1 and "Permission denied" in output
    assert LiveBox(user, "--socket", path, prefix=prefix).ok(greeting(path)) == "a.sock\n"


WAITER = """
import errno, signal, socket, threading
def join(address, family=socket.AF_UNIX, kind=socket.SOCK_STREAM):
    return errno.errorcode.get(socket.socket(family, kind).connect_ex(address), "joined")
server = socket.socket(socket.AF_UNIX)
server.bind("full.sock")
server.listen(0)
print(join("full.sock"), join("full.sock", kind=socket.SOCK_STREAM | socket.SOCK_NONBLOCK))
threading.Timer(0.2, server.accept).start()
print(join("full.sock"), join("absent"), join("waiter.py"), join("\\0absent"),
      join(("127.0.0.1", 9), socket.AF_INET), join(("::1", 9), socket.AF_INET6, socket.SOCK_DGRAM))
signal.signal(signal.SIGALRM, lambda *_: print("interrupted") or exit())
signal.setitimer(signal.ITIMER_REAL, 0.2)
join("full.sock")
"""


@BROKERED_WAYS
def test_a_connect_waits_and_fails_as_it_does_outside(user, prefix):
    user.write("waiter.py", WAITER)
    assert LiveBox(user, prefix=prefix).ok(f"{layout.PYTHON} waiter.py") == (
        "joined EAGAIN\njoined ENOENT ECONNREFUSED ECONNREFUSED ECONNREFUSED joined\ninterrupted\n")


def test_explain_names_the_flag_for_a_socket(world, user):
    assert "--socket" in user.hako("explain", "--path", unix_server(world, user, "a.sock")).ok()


def test_a_refused_socket_is_named_with_its_flag(world, user):
    path = unix_server(world, user, "node_modules/a.sock")
    assert f"--socket {path}" in user.box(greeting(path), "--nested").err


@WAYS
def test_the_boxs_own_sockets_work_run_after_run(user, prefix, flags):
    if "--read-only" in flags:
        flags = ["--review"]
    for _ in range(2):
        box = LiveBox(user, *flags, prefix=prefix)
        box.ok("rm -f own.sock; socat UNIX-LISTEN:first,fork,unlink-close=0 'EXEC:echo hi' "
               ">/dev/null 2>&1 &")
        box.wait_until(greeting("first"))
        assert box.ok(f"mv first own.sock && {greeting('own.sock')}") == "hi\n\n"
        assert "blocked" not in box.end().err


def test_display_shares_the_wayland_socket_alone(world, user):
    unix_server(world, user, "/run/desktop/wayland-1")
    unix_server(world, user, "/run/desktop/bus")
    user.env.update(XDG_RUNTIME_DIR="/run/desktop", WAYLAND_DISPLAY="wayland-1")
    script = greeting("$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY") + " && ls $XDG_RUNTIME_DIR"
    assert user.box(script).status == 1
    result = user.box(script + " && ! test -e /run/desktop", "--display")
    assert (result.ok(), result.err) == ("wayland-1\nwayland-0\n", "")


def cookie(family, display, secret):
    fields = [b"world", display, b"MIT-MAGIC-COOKIE-1", secret]
    return struct.pack(">H", family) + b"".join(struct.pack(">H", len(f)) + f for f in fields)


def test_x11_shares_one_display_and_its_cookie(world, user):
    unix_server(world, user, "/tmp/.X11-unix/X7")
    unix_server(world, user, "/tmp/.X11-unix/X8")
    ours = cookie(256, b"7", b"ours")
    user.write("~/.Xauthority", cookie(256, b"8", b"other") + ours + cookie(0, b"7", b"remote"))
    user.env["DISPLAY"] = ":7.0"
    script = greeting("/tmp/.X11-unix/X7") + " && ls /tmp/.X11-unix && echo $DISPLAY"
    assert user.box(script).status == 1
    result = user.box(script + " && cat $XAUTHORITY", "--x11")
    assert result.stdout == b"X7\nX7\n:7.0\n" + ours and WARNING in result.err


@pytest.mark.parametrize("flag, env, words", [
    ("--display", {}, "needs Wayland"), ("--x11", {}, "DISPLAY"),
    ("--x11", {"DISPLAY": "localhost:10"}, "of this machine"), ("--gpu", {}, "no GPU"),
])
def test_what_the_machine_lacks_is_an_error(user, flag, env, words):
    result = user.box("true", flag, env=env)
    assert result.status == 125 and words in result.err


def test_gpu_shares_the_render_devices_and_not_the_screen(world, root, user):
    """The nodes are the world's own, and stand for /dev/zero."""
    Path("/dev/dri").mkdir()
    world.remove_later("/dev/dri")
    for name in ["dri/renderD128", "dri/card0", "nvidia0", "nvidiactl"]:
        try:
            os.mknod(f"/dev/{name}", stat.S_IFCHR, os.stat("/dev/zero").st_rdev)
        except PermissionError:
            pytest.skip("this machine does not let the world make device nodes")
        os.chmod(f"/dev/{name}", 0o666)
        world.remove_later(f"/dev/{name}")
    script = "ls /dev/dri/* /dev/nvidia* && echo >/dev/nvidia0 && head -c1 /dev/dri/renderD128"
    assert user.box(script).out == ""
    assert user.box(script, "--gpu").ok() == "/dev/dri/renderD128\n/dev/nvidia0\n/dev/nvidiactl\n\0"
