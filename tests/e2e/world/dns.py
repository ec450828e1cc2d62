"""The world's only name server. It records every name that it is asked for."""

import ipaddress
import socket
import struct
import threading

from . import layout, network

RECORD_TYPES = {4: 1, 6: 28}
ANSWER, NO_SUCH_NAME = 0x8580, 0x8583


class NameServer:
    def __init__(self):
        self.records = {}
        self.queries = []
        with network.in_internet():
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((layout.DNS_SERVER, 53))
        threading.Thread(target=self._serve, daemon=True).start()

    def add(self, name, *addresses):
        self.records[name.lower()] = [ipaddress.ip_address(address) for address in addresses]

    def clear(self):
        self.records.clear()
        self.queries.clear()

    def _serve(self):
        while True:
            query, client = self._socket.recvfrom(4096)
            try:
                self._socket.sendto(self._answer(query), client)
            except (IndexError, struct.error, OSError):
                self.queries.append(repr(query))

    def _answer(self, query):
        labels, offset = [], 12
        while query[offset]:
            labels.append(query[offset + 1:offset + 1 + query[offset]].decode("latin-1"))
            offset += 1 + query[offset]
        name = ".".join(labels).lower()
        kind, = struct.unpack_from("!H", query, offset + 1)
        self.queries.append(name)
        answers = [struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address.packed)) + address.packed
                   for address in self.records.get(name, [])
                   if RECORD_TYPES[address.version] == kind]
        flags = ANSWER if name in self.records else NO_SUCH_NAME
        head = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0)
        return head + query[12:offset + 5] + b"".join(answers)
