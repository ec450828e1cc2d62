"""What RFC 9110 and 9112 ask of an intermediary, seen on the wire."""

import pytest

from world import layout, wait_for
from world.wire import converse

ALLOW = ["--allow", "example.com"]
START = b"GET / HTTP/1.1\r\nHost: example.com\r\n"
GET = START + b"\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n"
GIT_RULE = '[[git]]\nrepo = "example.com/app"\npush = ["*"]\n'
PUSH = (b"POST /app/git-receive-pack HTTP/1.%d\r\nHost: example.com\r\n"
        b"Expect: 100-continue\r\nContent-Length: 4\r\n\r\n")


def serve(world, reply=OK + b"\r\n", port=80):
    """Answers each head with `reply`, and never closes first. Gives the list of heads."""
    heads = []

    def answer(connection):
        with connection.makefile("rb") as lines:
            head = b""
            for line in lines:
                head += line
                if line == b"\r\n":
                    heads.append(head)
                    connection.sendall(reply)
                    head = b""

    world.server("example.com", port, answer)
    return heads


def send(user, *messages, flags=ALLOW, port=80):
    return converse(user, flags, *[("example.com", port, [each]) for each in messages])[0]


def test_what_is_meant_for_one_hop_goes_no_further(world, user):
    heads = serve(world)
    send(user, START + b"Connection: X-Hop, keep-alive\r\nx-hop: 1\r\nX-End: 1\r\n\r\n",
         START + b"TE: gzip, trailers\r\nConnection: TE\r\n\r\n",
         START + b"TE: gzip\r\nConnection: TE\r\n\r\n",
         b"GET / HTTP/1.0\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    assert heads == [START + b"Connection: keep-alive\r\nX-End: 1\r\n\r\n",
                     START + b"TE: trailers\r\nConnection: TE\r\n\r\n", GET,
                     GET.replace(b"1.1", b"1.0")]


@pytest.mark.parametrize("sent, passed", [
    (OK + b"Connection: X-Hop, close\r\nX-Hop: 1\r\nProxy-Connection: close\r\nX-End: 1\r\n\r\n",
     OK + b"Connection: close\r\nX-End: 1\r\n\r\n"),
    (OK + b"Connection: Content-Length, Upgrade\r\nUpgrade: h2c\r\n\r\n", OK + b"\r\n"),
    (b"HTTP/1.1 304 Same\r\nContent-Length: 5, 6\r\n\r\n", b"HTTP/1.1 304 Same\r\n\r\n"),
], ids=["named", "framing stays", "no length"])
def test_nor_does_it_in_a_response(world, user, sent, passed):
    serve(world, sent)
    assert send(user, GET) == [passed]


def test_nor_does_it_in_trailers(world, user):
    chunked, named = b"Transfer-Encoding: chunked\r\n", b"Connection: X-Hop\r\n"
    sent, passed = b"\r\n0\r\nx-hop: 1\r\nX-End: 1\r\n\r\n", b"\r\n0\r\nX-End: 1\r\n\r\n"
    status, got = b"HTTP/1.1 200 OK\r\n", bytearray()

    def answer(connection):
        while not got.endswith(b"X-End: 1\r\n\r\n") and (piece := connection.recv(1000)):
            got.extend(piece)
        connection.sendall(status + chunked + named + sent)

    world.server("example.com", 80, answer)
    assert send(user, START + chunked + named + sent) == [status + chunked + passed]
    assert got == START + chunked + passed


def test_a_host_that_is_filled_in_has_the_port(world, user):
    heads = serve(world, port=8080)
    send(user, b"GET / HTTP/1.0\r\n\r\n", flags=["--allow", "example.com:8080"], port=8080)
    assert heads == [b"GET / HTTP/1.0\r\nHost: example.com:8080\r\n\r\n"]


@pytest.mark.parametrize("first, reply, count", [
    (GET, OK + b"\r\n", 2),
    (GET, OK + b"\r\n\r\n", 2),
    (GET, OK + b"Connection: close\r\n\r\n", 1),
    (GET, OK.replace(b"1.1", b"1.0") + b"\r\n", 1),
    (GET, OK.replace(b"1.1", b"1.0") + b"Connection: keep-alive\r\n\r\n", 2),
    (START + b"Connection: close\r\n\r\n", OK + b"\r\n", 1),
    (GET.replace(b"1.1", b"1.0"), OK + b"\r\n", 1),
], ids=["kept", "stray CRLF", "server closes", "1.0 server", "1.0 kept", "client closes", "1.0"])
def test_no_request_follows_the_last(world, user, first, reply, count):
    heads = serve(world, reply)
    heard, = send(user, first + GET)
    assert heard.count(b" 200 ") == len(heads) == count


@pytest.mark.parametrize("reply, status", [
    (OK + b"\r\n", b"200"),
    (OK + b"Content-Length: 5\r\n\r\n", b"502"),
    (OK + b"X: a\r\n b\r\n\r\n", b"502"),
    (b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n", b"101"),
    (b"HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n", b"502"),
], ids=["plain", "two lengths", "folded", "websocket", "another protocol"])
def test_a_response_that_cannot_be_passed_on_becomes_a_502(world, user, reply, status):
    serve(world, reply)
    heard, = send(user, START + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    assert heard.split()[1] == status


def test_only_http_1_1_is_told_to_continue(world, user):
    serve(world)
    rules = user.write("~/rules.toml", GIT_RULE)
    heard = send(user, PUSH % 1 + b"0000", PUSH % 0 + b"0000", flags=["--policy", rules])
    assert [reply.split()[1] for reply in heard] == [b"100", b"200"]


@pytest.mark.parametrize("body, answered", [(b"0000", True), (b"", False)], ids=["sent", "held"])
def test_a_request_that_is_still_held_has_no_response(world, user, body, answered):
    def answer(connection):
        if answered:
            connection.recv(1000)
        wait_for(user.path("asked").exists)
        connection.sendall(OK + b"\r\n")

    world.server("example.com", 80, answer)
    rules = user.write("~/rules.toml", GIT_RULE)
    result = user.hako("--policy", rules, "--", layout.PYTHON, "-ISc", f"""if True:
        import socket
        peer = socket.create_connection(("example.com", 80))
        peer.sendall({PUSH % 1 + body})
        peer.recv(1000)
        open("asked", "w").close()
        print(peer.recv(1000))""")
    assert ("200 OK" in result.ok()) == answered


def test_an_override_is_known_with_underscores_too(world, user):
    serve(world)
    rules = user.write("~/rules.toml", '[[http]]\nhost = "example.com"\nallow = ["GET /"]\n')
    heard = send(user, START + b"X_Other: DELETE\r\n\r\n",
                 START + b"X_HTTP_Method-Override: DELETE\r\n\r\n", flags=["--policy", rules])
    assert [reply.split()[1] for reply in heard] == [b"200", b"403"]


def test_a_method_parameter_is_known_in_every_spelling(world, user):
    serve(world)
    rules = user.write("~/rules.toml", '[[http]]\nhost = "example.com"\nallow = ["GET /"]\n')
    names = [b"pay_method", b"a.method", b"_method", b"a;_method", b".method", b"a&+%20_METHOD"]
    heard = send(user, *[GET.replace(b"/", b"/?%s=DELETE" % name, 1) for name in names],
                 flags=["--policy", rules])
    assert [reply.split()[1] for reply in heard] == [b"200"] * 2 + [b"403"] * 4
