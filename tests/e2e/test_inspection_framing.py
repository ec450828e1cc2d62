"""The gateway never accepts a request that Node's parser frames differently.

Seeded, damaged pipelines go to one Node server twice: directly, and through the gateway.
"""

import json
import random

from world import layout, wait_for
from world.keys import FLAGS, HOST, KEY
from world.wire import CLIENT, converse

CASES = 1500
# Logs, for each connection, the whole requests that it saw and whether the parser then gave up.
SERVER = """
const [address, log] = process.argv.slice(1);
let count = 0;
const server = require('http').createServer({requireHostHeader: false}, (request, reply) => {
  const seen = {request, body: ''};
  request.socket.seen.push(seen);
  request.setEncoding('latin1').on('data', data => seen.body += data).on('end', () => reply.end());
});
server.httpAllowHalfOpen = true;
server.on('clientError', (_, socket) => {
  socket.refused = true;
  setImmediate(() => socket.destroy());
}).on('connection', socket => {
  const number = count++;
  socket.seen = [];
  socket.on('close', () => require('fs').appendFileSync(log, JSON.stringify([number,
    socket.seen.filter(({request}) => request.complete).map(({request, body}) =>
      [request.method, request.url, body, request.rawTrailers]), !!socket.refused]) + '\\n'));
}).listen(80, address);
"""
HIDDEN = f"GET /hidden HTTP/1.1\r\nHost: {HOST}\r\n\r\n"
NOISE = ["\r", "\n", "\r\n", " ", "\t", "\0", "\x0b", "\x0c", "\x7f", "\xa0", ":", ";", ",", '"',
         "\\", "0", "1", "f", "-", "+", "0x", "\r\n\r\n", "\r\n ", ';a="\r\n"', ";a=b",
         "0\r\n\r\n"]
FRAMINGS = ["Content-Length: 0", "Content-Length: 5", "Content-Length: 5, 5", "Content_Length: 5",
            "Transfer-Encoding: chunked", "Transfer-Encoding: identity",
            "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: chunked, gzip",
            "transfer-encoding:CHUNKED", "Transfer-Encoding:",
            "Connection: content-length, transfer-encoding"]


def request(chance):
    body = chance.choice(["hello", HIDDEN, "0\r\n\r\n", "5\r\nhello\r\n0\r\n\r\n"])
    trailer = chance.choice(["", "Sum: 1\r\n"])
    framing, content = chance.choice([
        ([], ""), ([f"Content-Length: {len(body)}"], body),
        (["Transfer-Encoding: chunked"], f"{len(body):x}\r\n{body}\r\n0\r\n{trailer}\r\n")])
    if chance.random() < 0.15:
        framing.insert(chance.randint(0, 1), chance.choice(FRAMINGS))
    start = (f"{chance.choice(['GET', 'POST', 'PUT'])} /{chance.randrange(1000)} "
             f"HTTP/1.{int(chance.random() > 0.05)}\r\nHost: {HOST}")
    rest = "".join(f"\r\n{line}" for line in framing) + "\r\n\r\n" + content
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        edges = [at + side for at, byte in enumerate(rest) if byte in ":\r\n" for side in (0, 1)]
        at = chance.choice(edges or [0])
        rest = rest[:at] + chance.choice([*NOISE, "", ""]) + rest[at + chance.randint(0, 1):]
    return start + rest


def test_framing_agrees_with_node(world, user):
    address, = world.register(HOST, [4])
    log = user.write("~/log", "")
    world.daemon("node", "-e", SERVER, address, log, address=address, port=80)
    chance = random.Random(1)
    cases = [(request(chance) + request(chance)).encode("latin1") for _ in range(CASES)]
    user.run(layout.PYTHON, "-c", CLIENT, timeout=50,
             input=repr([(address, 80, [case]) for case in cases])).ok()
    world.write("/etc/hosts", f"127.0.0.1 localhost\n{address} {HOST}\n")
    converse(user, FLAGS, *[(HOST, 80, [case]) for case in cases], env={"KEY": KEY}, timeout=60)
    wait_for(lambda: log.read_text().count("\n") == 1 + 2 * CASES)
    readings = sorted(map(json.loads, log.read_text().split("\n")[:-1]))[1:]
    agreed = 0
    for case, (_, direct, refused), (_, passed, _) in zip(cases, readings, readings[CASES:]):
        assert passed[:len(direct)] == direct[:len(passed)], case
        assert len(passed) <= len(direct) or refused, case
        agreed += len(passed) == len(direct) == 2
    assert CASES / 10 < agreed < CASES * 0.9
