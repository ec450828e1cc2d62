"""HTTP/2 from Node to Node: streams in both directions, trailers, resets and limits."""

import json
import struct

import pytest

from world import layout
from world.keys import HOST, KEY, URL, keyed
from world.web import NodeSite

PRELUDE = f"""
const http2 = require('http2'), {{once}} = require('events');
const connect = () => http2.connect('{URL}', {{maxSessionMemory: 500}}).on('error', () => {{}});
const session = connect();
const open = (path, options, on = session) => on.request({{':method': 'POST', ':path': path,
  authorization: 'Bearer ' + process.env.KEY}}, options).on('error', () => {{}});
const outcome = stream => new Promise(resolve => {{
  const got = {{body: ''}};
  stream.on('response', head => got.head = head).on('trailers', fields => got.trailers = fields)
    .on('data', data => got.body += data)
    .on('close', () => resolve({{...got, code: stream.rstCode}}));
}});
const call = (path, body, on) => outcome(open(path, {{}}, on).end(body));
"""


@pytest.fixture
def site(world):
    return NodeSite(world, HOST)


def node(user, body):
    """The value that `body`, an async function's, returns."""
    return json.loads(keyed(user, "node", "-e", f"""{PRELUDE} (async () => {{ {body} }})()
        .then(value => process.stdout.write(JSON.stringify(value), () => process.exit()))""").ok())


def test_a_grpc_stream_takes_turns_and_has_trailers_both_ways(user, site):
    got = node(user, """
        const stream = open('/echo', {waitForTrailers: true}), done = outcome(stream);
        stream.on('wantTrailers', () => stream.sendTrailers({sum: '6'}));
        for (const word of ['one', 'two', 'three']) {
          stream.write(word);
          await once(stream, 'data');
        }
        stream.end();
        return done;""")
    assert (got["body"], got["trailers"], got["code"]) == \
        ("onetwothree", {"grpc-status": "0", "seen": "6"}, 0)
    assert site.requests[0]["authorization"] == f"Bearer {KEY}"


def test_a_reply_that_is_only_a_head(user, site):
    got = node(user, "return call('/no-body')")
    assert (got["head"]["grpc-status"], got["body"], got["code"]) == ("12", "", 0)


def test_a_trailer_cannot_carry_another_key(user, site):
    got = node(user, """
        const stream = open('/count', {waitForTrailers: true});
        stream.on('wantTrailers', () => stream.sendTrailers({'x-api-key': 'theirs'}));
        return outcome(stream.end('data'));""")
    assert got["head"][":status"] == 403 and "x-api-key" in got["body"]


def test_a_trailer_cannot_name_a_host(user, site):
    assert node(user, """
        const send = trailers => {
          const stream = open('/count', {waitForTrailers: true});
          stream.on('wantTrailers', () => stream.sendTrailers(trailers));
          return outcome(stream.end('data')).then(got => got.head[':status']);
        };
        return [await send({sum: '1'}), await send({host: 'example.org'})];""") == [200, 400]


def test_secrets_and_sensitive_fields_stay_out_of_the_compression_table(user, site):
    assert node(user, """
        const {head} = await outcome(session.request({':path': '/sensitive', plain: 'x', own: 'x',
          'x-api-key': process.env.KEY, [http2.sensitiveHeaders]: ['own']}));
        return [head.yours.split(' ').sort(), head[http2.sensitiveHeaders]];""") == \
        [["own", "x-api-key"], ["mine"]]


def test_a_held_request_is_told_to_continue(user, site):
    user.write("~/.config/hako/policy.toml", f'[[git]]\nrepo = "{HOST}/app"\npush = ["*"]\n')
    assert node(user, """
        const stream = session.request(
          {':method': 'POST', ':path': '/app/git-receive-pack', expect: '100-continue'});
        await once(stream, 'continue');
        return (await outcome(stream.end('0000'))).head[':status'];""") == 200
    assert "expect" not in site.requests[0]


def test_more_streams_than_either_side_takes_at_once(user, site):
    assert node(user, """
        await call('/');
        const bodies = Array.from({length: 600}, (_, n) => `${n},`.repeat(n % 50 ? 5 : 400000));
        const got = await Promise.all(bodies.map(body => call('/echo', body)));
        return got.filter((each, n) => each.body === bodies[n]).length;""") == 600


def test_a_reset_or_a_refusal_ends_only_its_own_stream(user, site):
    reset, refused, after = node(user, """
        for (let n = 0; n < 25; n++) {
          const stream = open('/endless').end();
          await once(stream, 'data');
          stream.destroy();
        }
        return [await call('/reset'), await call('/?key=theirs', 'x'.repeat(3e6)), await call('/')];
        """)
    assert reset["code"] != 0 and refused["head"][":status"] == 403
    assert after["body"] == "hello over 2.0\n"


def test_a_servers_goodbye_is_passed_on(user, site):
    assert node(user, """
        const closed = once(session, 'goaway'), last = await call('/goaway');
        await closed;
        return [last.body, (await call('/', '', connect())).body];""") == \
        ["last", "hello over 2.0\n"]


def test_a_server_that_dies_fails_every_open_stream(user, site):
    assert node(user, """
        const streams = Array.from({length: 60}, (_, n) =>
          call(n === 10 ? '/die' : '/stall', 'x'.repeat(200000)));
        return (await Promise.all(streams)).filter(got => got.code && !got.head).length;""") == 60


def test_cancelled_streams_do_not_pile_up(user, site):
    """The server takes 20 streams. While those stall, it cannot be told of any other."""
    assert node(user, """
        await call('/');
        for (let n = 0; n < 20; n++) open('/stall').end();
        const flush = () => new Promise(resolve => session.ping(resolve));
        for (let round = 0; round < 8; round++) {
          const streams = Array.from({length: 100}, () => open('/').end());
          await flush(); await flush();
          if (streams.some(stream => stream.rstCode === http2.constants.NGHTTP2_REFUSED_STREAM))
            return [round, (await call('/', '', connect())).body];
          streams.forEach(stream => stream.destroy());
          await flush(); await flush();
        }
        return 'no limit';""") == [4, "hello over 2.0\n"]


def test_heads_do_not_pile_up_for_a_client_that_does_not_read(world, user):
    """Flow control does not cover interim responses."""
    def frame(kind, flags, stream, content=b""):
        return struct.pack(">IBI", len(content) << 8 | kind, flags, stream) + content

    settings, text = frame(4, 0, 0), b"~" * 4000
    request = frame(1, 5, 1, b"\x82\x86\x84\x01" + bytes([len(HOST)]) + HOST.encode())
    hint = frame(1, 4, 1, b"\x08\x03103\x10\x01x\x7f\xa1\x1e" + text)
    sent = []

    def flood(connection):
        heard = b""
        while b"\x01\x05\0\0\0\x01" not in heard and (data := connection.recv(1000)):
            heard += data
        try:
            connection.sendall(settings)
            while len(sent) < 20000:
                sent.append(connection.sendall(hint))
        finally:
            user.write("over", "")

    world.server(HOST, 80, flood)
    result = user.hako("--allow", HOST, "--", layout.PYTHON, "-ISc", f"""if True:
        import os, socket, time
        peer = socket.create_connection(("{HOST}", 80))
        peer.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" + {settings + request})
        while not os.path.exists("over"):
            time.sleep(0.01)""")
    assert 2000 < len(sent) < 20000 and "has stopped reading" in result.err
