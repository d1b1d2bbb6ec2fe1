"""Reading the listening sockets out of Linux's /proc/net/tcp and /proc/net/tcp6."""

import re
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

# The state 0A means "listening". The address and the port are in hexadecimal.
_LISTENING_ROW = r"(?m)^ *\d+: (?P<address>\w+):(?P<port>\w{4}) \S+ 0A(?: +\S+){5} +(?P<inode>\d+)"
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class ListeningSocket(NamedTuple):
    """A listening TCP socket. If it listens on every address, `address` is the loopback's."""

    family: socket.AddressFamily
    address: str
    port: int
    inode: int


def parse_listening_sockets(table: str) -> Iterator[ListeningSocket]:
    """The listening sockets in the text of either table. Any other lines are skipped."""
    for row in re.finditer(_LISTENING_ROW, table):
        # The kernel prints an address as 32-bit words, each in the machine's own byte order.
        words = struct.unpack(f">{len(row['address']) // 8}I", bytes.fromhex(row["address"]))
        family = socket.AF_INET if len(words) == 1 else socket.AF_INET6
        address = _LOOPBACK[family]
        if any(words):
            address = socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))
        yield ListeningSocket(family, address, int(row["port"], 16), int(row["inode"]))
