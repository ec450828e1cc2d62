"""Two network namespaces, "host" and "internet", joined by a veth and to nothing else."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from . import kernel, layout


@contextlib.contextmanager
def _returning():
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        yield
    finally:
        kernel.join_network(home)
        os.close(home)


@contextlib.contextmanager
def in_internet():
    """Sockets and processes that this thread makes meanwhile belong to "internet"."""
    with _returning(), open(layout.INTERNET_NAMESPACE) as namespace:
        kernel.join_network(namespace.fileno())
        yield


def _ip(*lines):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(lines) + "\n", text=True, check=True)


def _skip_duplicate_detection():
    """IPv6 addresses are otherwise unusable for their first second."""
    Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")


def add_host_ipv6():
    _ip(f"address replace {layout.HOST_V6}/64 dev eth0 nodad",
        "route replace 2001:db8:1::/64 via 2001:db8::fe")


def build():
    Path(layout.INTERNET_NAMESPACE).touch()
    with _returning():
        kernel.leave_network()
        kernel.bind("/proc/thread-self/ns/net", layout.INTERNET_NAMESPACE)
        _skip_duplicate_detection()
    _skip_duplicate_detection()
    _ip("link set lo up",
        f"link add eth0 type veth peer name uplink netns {layout.INTERNET_NAMESPACE}",
        f"address add {layout.HOST_V4}/24 dev eth0", "link set eth0 up")
    with in_internet():
        _ip("link set lo up", "link set uplink up", "address add 192.0.2.254/24 dev uplink",
            "address add 2001:db8::fe/64 dev uplink nodad",
            "route add local 198.51.100.0/24 dev lo", "route add local 203.0.113.0/24 dev lo",
            *(f"address add {v6}/128 dev lo nodad" for _, v6 in layout.SERVER_ADDRESSES))
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    _ip("route add 198.51.100.0/24 via 192.0.2.254", "route add 203.0.113.0/24 via 192.0.2.254")
    add_host_ipv6()


def listen(address, port, place="internet"):
    """A listening TCP socket in "internet" or "host"."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with {"internet": in_internet, "host": contextlib.nullcontext}[place]():
        return socket.create_server((address, port), family=family, backlog=1024)
