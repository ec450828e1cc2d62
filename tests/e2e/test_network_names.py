"""The name that was dialled, the TLS server name and every HTTP Host have to agree."""

import pytest

from world import Reply, layout
from world.wire import client_hello, converse, echo

ALLOW = ["--allow", "example.com", "--allow", "other.example.org"]
GOOD = b"GET /good HTTP/1.1\r\nHost: example.com\r\n\r\n"
BAD = b"GET /bad HTTP/1.1\r\nHost: other.example.org\r\n\r\n"


def send(user, port, *messages, flags=ALLOW, host="example.com"):
    """One connection a message. A message is bytes, or a list of pieces."""
    return converse(user, flags, *[(host, port, each if isinstance(each, list) else [each])
                                   for each in messages])


@pytest.fixture
def received(world):
    """Everything that reaches example.com on ports 80 and 443."""
    seen = bytearray()

    def record(connection):
        while data := connection.recv(65536):
            seen.extend(data)

    address, = world.register("example.com", [4])
    for port in (80, 443):
        world.server(None, port, record, address=address)
    return seen


def in_records(hello, size):
    body = hello[5:]
    return [hello[:3] + len(body[at:at + size]).to_bytes(2, "big") + body[at:at + size]
            for at in range(0, len(body), size)]


def test_a_tls_hello_for_the_dialled_name_passes_unchanged(world, user):
    world.server("example.com", 443, echo)
    hello = client_hello("example.com")
    messages = [[hello], [client_hello("EXAMPLE.com")], [hello[:1], hello[1:4], hello[4:]],
                [b"".join(in_records(hello, 7))]]
    assert send(user, 443, *messages)[0] == [b"".join(pieces) for pieces in messages]


@pytest.mark.parametrize("port", [80, 443])
def test_any_other_tls_hello_is_refused(user, received, port):
    other = client_hello("other.example.org")
    odd_warning = b"\x15\x01\x01\x00\x02\x01\x5a"
    warning = b"\x15\x03\x01\x00\x02\x01\x5a"  # some servers skip it, and read on
    _, result = send(user, port, other, [other[:1], other[1:]], b"".join(in_records(other, 7)),
                     client_hello(None), other[:1] + b"\x02" + other[2:],
                     client_hello("example.com.x").replace(b"com.x", b"com\0x"),
                     warning + other, odd_warning + other, [warning[:1], warning[1:] + other])
    assert not received
    assert "names another server, other.example.org" in result.err
    assert "names no server" in result.err


def test_at_a_numeric_address_the_name_must_be_allowed_too(world, user):
    site = world.site("example.com")
    fetch = (f"curl -s --resolve example.com:443:{site.address} https://example.com;"
             f"curl -sf -H 'Host: example.com' http://{site.address}")
    assert user.box(fetch, "--allow", site.address).out == ""
    assert user.box(fetch, "--net", "public", "--deny", "example.com").out == ""
    assert not site.requests
    assert user.box(fetch, "--allow", site.address, *ALLOW).ok().count("hello") == 2


def test_ordinary_spellings_of_a_request_pass(world, user):
    site = world.site("example.com")
    requests = [GOOD, b"\r\n" + GOOD, [GOOD[:2], GOOD[2:20], GOOD[20:]],
                b"GET /good HTTP/1.1\r\nhOsT:  EXAMPLE.com.:80 \r\n\r\n",
                b"GET http://example.com/good HTTP/1.1\r\nHost: example.com\r\n\r\n",
                b"GET /good HTTP/1.0\r\n\r\n"]
    heard, _ = send(user, 80, *requests)
    assert [reply[9:12] for reply in heard] == [b"200"] * len(requests)
    assert [request.path for request in site.requests] == ["/good"] * len(requests)


START = b"POST / HTTP/1.1\r\nHost: example.com\r\n"
REFUSED = [
    BAD, b"\r\n" + BAD, b" " + BAD, [BAD[:1], BAD[1:]], BAD.replace(b"\r\n", b"\n"),
    BAD.replace(b"GET", b"get"), BAD.replace(b"GET", b"PROPFIND"), BAD.replace(b" /", b"  /"),
    BAD.replace(b" /", b"\t/"), BAD.replace(b"HTTP", b"http"), BAD.replace(b"Host:", b"Host :"),
    b"GET / HTTP/1.1\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: example.com:8080\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: example.com\0.example.org\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: example.com@other.example.org\r\n\r\n",
    b"GET http://other.example.org/ HTTP/1.1\r\nHost: example.com\r\n\r\n",
    b"GET http://other.example.org/\r\n",  # HTTP/0.9, which nginx serves
    b"CONNECT other.example.org:443 HTTP/1.1\r\nHost: example.com\r\n\r\n",
    START + b"Host: other.example.org\r\n\r\n",
    START + b" other.example.org\r\n\r\n",
    START + b"X: y\rHost: other.example.org\r\n\r\n",
    START + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + BAD,
    START + b"Content-Length: 0\r\nContent-Length: 50\r\n\r\n" + BAD,
    START + b"Connection: Host\r\n\r\n",
    START + b"Connection: close, content-length\r\nContent-Length: %d\r\n\r\n" % len(BAD) + BAD,
    START + b"Connection: Transfer-Encoding\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    START + b"Transfer-Encoding: xchunked\r\n\r\n" + BAD,
]


@pytest.mark.parametrize("port", [80, 443])
def test_a_request_for_another_host_or_an_ambiguous_one_is_refused(user, received, port):
    heard, result = send(user, port, *REFUSED)
    assert not received
    assert [request for request, reply in zip(REFUSED, heard) if reply[9:10] != b"4"] == []
    assert b"403" in heard[0] and b"Only the user can allow it" in heard[0]
    assert "the request is for another host, other.example.org" in result.err


def test_an_unusual_request_in_pieces_never_gets_its_end_through(user, received):
    send(user, 80, [b"PROPFIND /", BAD[5:]], [b"\r\n", BAD], [b"GET ht", b"tp://example.org/\r\n"],
         [b"PROPFIND /bad HTT", BAD[12:]])
    assert received.replace(b"\r\n", b"", 1).count(b"\n") == 0 and b"Host" not in received


def test_every_request_on_a_kept_connection_is_checked(world, user):
    site = world.site("example.com")
    chunked = START + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    upgrade = GOOD[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    heard, _ = send(user, 80, [GOOD, BAD], GOOD + BAD + GOOD, chunked + BAD, upgrade + BAD,
                    GOOD * 3)
    assert [(reply.count(b" 200 "), reply.count(b" 403 ")) for reply in heard] == \
        [(1, 1)] * 4 + [(3, 0)]
    assert len(site.connections) == 5
    assert "/bad" not in [request.path for request in site.requests]


def test_only_a_websocket_upgrade_becomes_a_tunnel(world, user):
    heads = []

    def switch(connection):
        heads.append(connection.recv(65536))
        connection.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        echo(connection)

    world.server("example.com", 80, switch)
    heard, _ = send(user, 80, *[GOOD[:-2] + b"Connection: Upgrade\r\nUpgrade: %s\r\n\r\nframe" % to
                                for to in (b"websocket", b"h2c")])
    assert heard[0].endswith(b"\r\n\r\nframe") and heard[1].startswith(b"HTTP/1.1 502 ")
    assert b"h2c" not in heads[1] and b"Upgrade" not in heads[1]


def test_plain_http_bodies_and_paths_arrive_unchanged(world, user):
    site = world.site("example.com", lambda request: Reply([request.body[:9], request.body[9:]]))
    user.box("""set -e; head -c 3000000 /dev/urandom >sent
        for framing in Expect:100-continue Transfer-Encoding:chunked; do
            curl -sS -H $framing --data-binary @sent 'http://example.com/@scope%2fname' | cmp - sent
        done; curl -sSI http://example.com""", *ALLOW).ok()
    assert site.requests[0].path == "/@scope%2fname"


def test_other_protocols_are_not_mistaken_for_tls_or_http(world, user):
    world.server("example.com", 7000, echo)
    messages = [b"GET key\r\n", b"*1\r\n$4\r\nPING\r\n", b"EHLO box\r\n", b"G", b"\0" * 100000,
                b"x" * 100000, b"SET page http://example.org/\r\n"]
    # MongoDB and MySQL begin with a little-endian length, which can look like a TLS record type.
    messages += [size.to_bytes(4, "little") + b"\1" + bytes(size - 5) for size in range(274, 280)]
    heard, _ = send(user, 7000, *messages, flags=["--allow", "example.com:7000"])
    assert [sent[:20] for sent, reply in zip(messages, heard) if sent != reply] == []


def test_the_first_host_is_still_reached_after_thousands_of_others(world, user):
    """Each name takes two of the gateway's 4,096 listeners."""
    world.server("example.com", 80, echo)
    result = user.hako(*ALLOW, "--allow", "*.example.org", "--", layout.PYTHON, "-ISc", """if True:
        import socket
        for count in (2100, 0):
            with socket.create_connection(("example.com", 80), 5) as peer:
                peer.sendall(b"ping\\n")
                peer.shutdown(socket.SHUT_WR)
                print(peer.recv(10))
            for number in range(count):
                socket.gethostbyname(f"{number}.example.org")""")
    assert (result.ok().count("ping"), result.err) == (2, "")
