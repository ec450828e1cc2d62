"""Which hosts a box reaches: modes, rules, lookups, private addresses, and the summary."""

import pytest

from world import layout
from world.wire import converse, echo, reached

CURL = "curl -sS --max-time 20"


def test_only_the_allowed_host_is_reached(world, anyone):
    allowed, other = world.site("example.com"), world.site("other.example.org")
    result = anyone.box(f"{CURL} https://example.com http://example.com https://other.example.org",
                        "--allow", "example.com")
    assert result.out == "hello from example.com\n" * 2
    assert [request.tls for request in allowed.requests] == [True, False]
    assert not other.connections
    assert set(world.dns.queries) == {"example.com"}


@pytest.mark.parametrize("flags, expected", [
    ([], ""),
    (["--net", "allow"], ""),
    (["--net", "off", "--allow", "a.example.com"], ""),
    (["--allow", "a.example.com"], "a"),
    (["--net", "public"], "ab"),
    (["--net", "public", "--deny", "a.example.com"], "b"),
    (["--net", "host"], "abc"),
])
def test_modes(world, user, flags, expected):
    servers = {"a": world.server("a.example.com", 443, echo),
               "b": world.server("b.example.com", 7000, echo),
               "c": world.server(None, 7000, echo, address="127.0.0.1", place="host")}
    world.dns.add("c.example.com", "127.0.0.1")
    targets = [(f"{name}.example.com", server.port) for name, server in servers.items()]
    assert "".join(host[0] for host, _ in reached(user, flags, *targets)) == expected
    assert "".join(name for name, server in servers.items() if server.connections) == expected


def test_a_deny_rule_that_cannot_be_enforced_stops_the_run(user):
    result = user.box("echo ran", "--net", "host", "--deny", "example.com")
    assert (result.status, result.out) == (125, "")
    assert "--net public" in result.err


def test_wildcards_and_deny_beats_allow(world, user):
    names = ["a.example.com", "deep.a.example.com", "example.com", "notexample.com",
             "a.example.com.example.org", "secret.example.com"]
    for name in names:
        world.server(name, 443, echo)
    flags = ["--deny", "secret.example.com", "--allow", "*.example.com",
             "--allow", "secret.example.com"]
    assert [host for host, _ in reached(user, flags, *[(n, 443) for n in names])] == names[:2]
    assert set(world.dns.queries) == set(names[:2])


@pytest.mark.parametrize("flags, expected", [
    (["--allow", "example.com"], [80, 443]),
    (["--allow", "example.com:7000"], [7000]),
    (["--allow", "example.com:*"], [80, 443, 7000, 65535]),
    (["--allow", "example.com:*", "--deny", "example.com:7000"], [80, 443, 65535]),
    (["--allow", "example.com:7000", "--deny", "example.com"], []),
])
def test_ports(world, user, flags, expected):
    address, = world.register("example.com", [4])
    servers = [world.server(None, port, echo, address=address) for port in (80, 443, 7000, 65535)]
    targets = [("example.com", server.port) for server in servers]
    assert [port for _, port in reached(user, flags, *targets)] == expected
    assert [server.port for server in servers if server.connections] == expected


def test_spellings_of_a_name_share_one_verdict(world, user):
    world.server("example.com", 443, echo)
    targets = [(name, 443) for name in ["example.com", "EXAMPLE.Com", "example.com."]]
    assert reached(user, ["--allow", "Example.COM."], *targets) == targets
    assert not reached(user, ["--net", "public", "--deny", "Example.COM."], *targets)


RAW_QUERIES = r"""
import socket, struct, sys
def ask(labels, kind, tcp):
    name = b"".join(bytes([len(label)]) + label for label in labels) + b"\0"
    query = struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + name + struct.pack("!2H", kind, 1)
    server = open("/etc/resolv.conf").read().split()[1]
    with socket.socket(type=socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM) as peer:
        peer.connect((server, 53))
        peer.send(struct.pack("!H", len(query)) * tcp + query)
        return struct.unpack_from("!H", peer.recv(4096), 2 * tcp + 6)[0]
for tcp in (0, 1):
    print(ask([b"a", b"example", b"com"], 1, tcp), sum(
        ask(labels, kind, tcp) for kind in (1, 5, 12, 15, 16, 28, 255) for labels in [
            [b"secret", b"example", b"org"], [b"a.example", b"com"],
            [b"example", b"org\0", b"example", b"com"], [b"\x1b[2J", b"example", b"com"]]),
        ask([b"secret", b"example", b"com"], 16, tcp))
"""


def test_no_query_is_forwarded(world, user):
    result = user.hako("--allow", "*.example.com", "--", layout.PYTHON, "-c", RAW_QUERIES)
    assert result.ok() == "1 0 0\n" * 2
    assert "blocked secret.example.org" in result.err and "\x1b" not in result.err
    assert not world.dns.queries


@pytest.mark.parametrize("mode", ["allow", "public"])
def test_the_hosts_name_server_is_not_reached_over_udp(world, user, mode):
    ask = [layout.PYTHON, "-c", "import socket; s = socket.socket(type=socket.SOCK_DGRAM);"
           r"s.settimeout(10); s.sendto(b'\0\1\1\0\0\1\0\0\0\0\0\0\4leak\0\0\1\0\1',"
           f"('{layout.DNS_SERVER}', 53)); s.recv(512)"]
    assert "unreachable" in user.hako("--net", mode, "--", *ask).err
    assert not world.dns.queries
    user.hako("--net", "host", "--", *ask).ok()
    assert world.dns.queries == ["leak"]


@pytest.mark.parametrize("version", [4, 6])
def test_numeric_rules(world, user, version):
    server = world.server("example.com", 7000, echo, versions=[version])
    other = world.server("other.example.org", 7000, echo, versions=[version])
    targets = [(server.address, 7000), (other.address, 7000)]
    host = server.address if version == 4 else f"[{server.address}]"
    _, result = converse(user, ["--allow", "example.com:7000"], (*targets[0], []))
    assert f"--allow {host}:7000" in result.err.replace("'", "")
    assert not server.connections
    assert reached(user, ["--allow", f"{host}:7000"], *targets) == targets[:1]
    assert reached(user, ["--allow", f"{host}:*"], *targets) == targets[:1]
    assert not other.connections and not world.dns.queries
    assert reached(user, ["--net", "public"], *targets) == targets
    assert reached(user, ["--net", "public", "--deny", host], *targets,
                   ("example.com", 7000)) == targets[1:]


def test_an_ipv4_address_in_ipv6_dress_has_the_same_verdict(world, user):
    server = world.server("example.com", 7000, echo, versions=[4])
    target = (f"::ffff:{server.address}", 7000)
    assert not reached(user, ["--net", "public", "--deny", server.address], target)
    assert reached(user, ["--net", "public"], target)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", layout.HOST_V4, layout.HOST_V6])
def test_a_name_that_leads_to_the_host_must_be_listed_as_private(world, user, address):
    server = world.server(None, 7000, echo, address=address, place="host")
    world.dns.add("example.com", address)
    for flags in (["--allow", "example.com:7000"], ["--net", "public"]):
        _, result = converse(user, flags, ("example.com", 7000, []), (address, 7000, []))
        assert address in result.err and "--allow-private example.com:7000" in result.err
    assert not server.connections
    assert reached(user, ["--allow-private", "example.com:7000"], ("example.com", 7000))


def test_of_mixed_addresses_only_the_public_one_is_dialled(world, user):
    private = world.server(None, 443, echo, address="127.0.0.1", place="host")
    public = world.server("example.com", 443, echo, versions=[4])
    world.dns.add("example.com", "127.0.0.1", public.address)
    assert reached(user, ["--allow", "example.com"], ("example.com", 443))
    assert not private.connections


def test_a_name_from_etc_hosts(world, user):
    world.site("wiki.corp.test", address="127.0.0.1", place="host")
    world.write("/etc/hosts", "127.0.0.1 localhost wiki.corp.test\n")
    fetch = f"{CURL} https://wiki.corp.test"
    assert "--allow-private wiki.corp.test" in user.box(fetch, "--allow", "wiki.corp.test").err
    assert user.box(fetch, "--allow-private", "wiki.corp.test").ok().startswith("hello")


def test_the_advice_keeps_the_runs_options_but_no_variables_value(world, user):
    world.site("example.com")
    result = user.hako("--read-only", "--mask", "*.a b", "--env", "PIN=1234", "--env=B=56", "--",
                       "curl", "-s", "https://example.com")
    assert result.err.splitlines()[-1].endswith(
        "hako --allow example.com --read-only --mask '*.a b' --env PIN=... --env=B=... -- curl ...")


def test_the_summary_says_what_was_blocked_and_its_advice_works(world, user):
    world.site("example.com", http=[8080])
    command = ["curl", "-s", "https://example.com", "https://example.com"]
    result = user.hako(*command)
    assert result.out == ""
    assert result.err.splitlines() == [
        "hako: blocked example.com (curl, 2 times): no rule allows it",
        "      to allow it: hako --allow example.com curl ..."]
    result = user.hako("--allow", "example.com", *command, "http://example.com:8080")
    assert result.out == "hello from example.com\n" * 2
    assert "blocked example.com:8080 (curl)" in result.err
    assert "hako --allow example.com:8080 --allow example.com curl" in result.err
    assert user.hako("--allow", "example.com", *command).err == ""
    assert user.hako("--quiet", *command).err == ""


def test_the_summary_stays_short(user):
    result = user.box("getent ahostsv4 $(seq -f n%g.example.com 1500)")
    assert len(result.err.splitlines()) == 17 and "1485 more" in result.err


def test_an_allowed_host_that_fails_is_not_called_blocked(user):
    result = user.box("curl -s https://gone.example.com; true", "--allow", "gone.example.com",
                      "--fail-on-block")
    assert result.status == 0
    assert "could not reach gone.example.com:443 (curl): the name is not known" in result.err


@pytest.mark.parametrize("flags, ending, status", [
    (["--fail-on-block"], 0, 123), (["--fail-on-block", "--quiet"], 0, 123),
    (["--fail-on-block"], 7, 7), ([], 0, 0), (["--fail-on-block", "--allow", "example.com"], 0, 0),
])
def test_fail_on_block(world, user, flags, ending, status):
    world.site("example.com")
    assert user.box(f"{CURL} https://example.com; exit {ending}", *flags).status == status


def test_in_a_nested_hako_both_policies_hold(world, user):
    names = ["both.example.com", "outer.example.com", "inner.example.com"]
    sites = [world.site(name) for name in names]
    result = user.hako("--nested", "--allow", names[0], "--allow", names[1],
                       "hako", "--fresh-home", "--allow", names[0], "--allow", names[2],
                       "curl", "-s", *[f"https://{name}" for name in names])
    assert result.out == "hello from both.example.com\n", result.err
    assert [len(site.connections) for site in sites] == [1, 0, 0]
