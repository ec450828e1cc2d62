// web.js ADDRESS KEY-FILE LOG: see web.py.
const crypto = require('crypto'), fs = require('fs'), http2 = require('http2');
const [address, keyFile, log] = process.argv.slice(2);
const pem = fs.readFileSync(keyFile);
const note = request => fs.appendFileSync(log, JSON.stringify(
  {...request.headers, ':method': request.method, ':path': request.url}) + '\n');
let written = 0;

const routes = {
  '/': (request, reply) => reply.end(`hello over ${request.httpVersion}\n`),
  // Echoes each piece as it comes, and ends with trailers, as a gRPC stream does.
  '/echo': (request, reply) => {
    reply.setHeader('trailer', 'grpc-status, seen');
    request.pipe(reply, {end: false});
    request.on('end', () => {
      reply.addTrailers({'grpc-status': '0', seen: request.trailers.sum || 'none'});
      reply.end();
    });
  },
  '/no-body': (request, reply) =>
    reply.stream.respond({':status': 200, 'grpc-status': '12'}, {endStream: true}),
  '/leak': (request, reply) => {
    const value = request.headers.authorization;
    reply.setHeader('leak', value);
    reply.addTrailers({late: value});
    reply.write(`<${value.slice(0, 25)}`, () =>
      setTimeout(() => reply.end(`${value.slice(25)}>`), 20));
  },
  '/count': (request, reply) => {
    let size = 0;
    request.on('data', data => size += data.length).on('end', () => reply.end(`${size}`));
  },
  '/endless': (request, reply) => {
    const block = Buffer.alloc(1 << 16);
    const more = () => { do written += block.length; while (reply.write(block)); };
    reply.on('drain', more);
    more();
  },
  '/sensitive': (request, reply) => reply.stream.respond({':status': 200, mine: 'x',
    [http2.sensitiveHeaders]: ['mine'], yours: request.headers[http2.sensitiveHeaders].join(' ')},
  {endStream: true}),
  '/written': (request, reply) => reply.end(`${written}`),
  '/stall': () => {},
  '/reset': (request, reply) => reply.write('part', () => reply.stream.destroy(new Error())),
  '/goaway': (request, reply) => { reply.stream.session.close(); reply.end('last'); },
  '/die': () => process.exit(),
};

const server = http2.createSecureServer(
  {key: pem, cert: pem, allowHTTP1: true, settings: {maxConcurrentStreams: 20}},
  (request, reply) => {
    note(request);
    request.on('error', () => {});
    (routes[request.url.split('?')[0]] || routes['/'])(request, reply);
  });

// Greets with the Authorization that it got, then echoes frames of under 64 KiB.
server.on('upgrade', (request, socket) => {
  note(request);
  const accept = crypto.createHash('sha1').update(
    request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11').digest('base64');
  const send = (kind, data) => socket.write(Buffer.concat([Buffer.from(data.length < 126
    ? [kind, data.length] : [kind, 126, data.length >> 8, data.length & 255]), data]));
  socket.write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n' +
    `Sec-WebSocket-Accept: ${accept}\r\n\r\n`);
  send(0x81, Buffer.from(request.headers.authorization || ''));
  let input = Buffer.alloc(0);
  socket.on('error', () => {}).on('data', data => {
    for (input = Buffer.concat([input, data]); input.length >= 6;) {
      const long = (input[1] & 127) === 126, start = long ? 8 : 6;
      const end = start + (long ? input.readUInt16BE(2) : input[1] & 127);
      if (input.length < end) return;
      send(input[0], input.subarray(start, end).map((byte, i) => byte ^ input[start - 4 + i % 4]));
      if (input[0] === 0x88) socket.end();
      input = input.subarray(end);
    }
  });
});
server.listen(443, address);
