"""Raw TCP conversations between a client in a box and a mock server."""

import ast
import contextlib
import ssl

from . import layout

# The pause makes pieces likely to arrive apart. No test may depend on that to pass.
CLIENT = """
import ast, socket, sys, time
for host, port, pieces in ast.literal_eval(sys.stdin.read()):
    heard = b""
    try:
        with socket.create_connection((host, port), 20) as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for index, piece in enumerate(pieces):
                time.sleep(0.02 if index else 0)
                peer.sendall(piece)
            peer.shutdown(socket.SHUT_WR)
            while data := peer.recv(65536):
                heard += data
    except TimeoutError:
        raise
    except OSError:
        pass
    print(heard)
""".lstrip()


def converse(account, flags, *conversations, **options):
    """Holds each (host, port, [bytes, ...]) from one box. Gives what each heard, and the result."""
    result = account.hako(*flags, "--", layout.PYTHON, "-ISc", CLIENT,
                          input=repr(conversations), **options)
    return [ast.literal_eval(line) for line in result.ok().splitlines()], result


def reached(account, flags, *targets, **options):
    """Those of the (host, port) pairs at which an `echo` server answers."""
    heard, _ = converse(account, flags, *[(*target, [b"ping\n"]) for target in targets], **options)
    return [target for target, reply in zip(targets, heard) if reply == b"ping\n"]


def echo(connection):
    """Answers only when the client has finished, so it needs half-close to work."""
    received = bytearray()
    while data := connection.recv(65536):
        received += data
    connection.sendall(received)


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()
