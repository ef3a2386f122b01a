"""A client for ringpool-httpd, and a folder for it to serve."""

import contextlib
import http.client
import os
import random
import re
import select
import socket
import struct
import tempfile
from collections import namedtuple
from pathlib import Path

from servers import ServerCase, wait_until

KIB, MIB = 1 << 10, 1 << 20
HUGE = 1 << 33  # a sparse file that no socket buffer holds

Reply = namedtuple("Reply", "status fields body")


def noise(size):
    return random.Random(size).randbytes(size)


def request(target, *fields, method="GET", version="1.1"):
    lines = [f"{method} {target} HTTP/{version}", "Host: test", *fields, "", ""]
    return "\r\n".join(lines).encode()


class Client:
    """A connection that reads replies strictly."""

    def __init__(self, connected):
        self.socket = connected
        self.send = connected.sendall
        self.input = connected.makefile("rb")

    def head(self):
        line = self.input.readline()
        status = re.fullmatch(rb"HTTP/1\.1 (\d{3}) [ -~]+\r\n", line)
        if not status:
            raise AssertionError(f"not a status line: {line[:80]}")
        return Reply(int(status[1]), http.client.parse_headers(self.input), b"")

    def reply(self):
        head = self.head()
        return head._replace(body=self.input.read(int(head.fields.get("Content-Length", 0))))

    def get(self, target, *fields, **options):
        self.send(request(target, *fields, **options))
        return self.reply()

    def is_answered(self, seconds=0):
        return bool(select.select([self.socket], [], [], seconds)[0])

    def close(self):
        self.input.close()
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class Case(ServerCase):
    """Serves a folder of its own, which has a secret beside it."""

    program = "ringpool-httpd"
    options = ()

    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="ringpool-httpd-")))
        self.root = self.top / "root"
        self.make("../secret", b"secret")
        self.make("a.txt", b"0123456789")
        os.truncate(self.make("huge", b""), HUGE)
        self.serve(*self.options)

    def serve(self, *options, **popen):
        self.start("--workers", 2, *options, self.root, **popen)
        self.url = f"http://127.0.0.1:{self.server.port}"
        self.baseline = self.held()

    def make(self, name, data):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def client(self, **options):
        return self.enterContext(contextlib.closing(Client(self.server.connect(**options))))

    def get(self, target, *fields, **options):
        with contextlib.closing(self.client()) as client:
            return client.get(target, *fields, **options)

    def held(self):
        """How many sockets, pipes and files it has open. Its rings come and go with its workers."""
        count = 0
        for fd in (self.server.proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += not os.readlink(fd).startswith("anon_inode:")
        return count

    def await_baseline(self):
        wait_until(lambda: self.held() <= self.baseline, "descriptors are back at their baseline")

    def assert_alive(self, client):
        self.assertEqual(client.get("/_ping").body, b"pong\n")

    def assert_last(self, client, status):
        reply = client.reply()
        self.assertEqual((reply.status, reply.fields["Connection"]), (status, "close"))
        self.assertEqual(client.input.read(), b"")
        client.close()

    def assert_cut_short(self, client):
        with self.assertRaises(ConnectionResetError):
            while client.input.read(MIB):
                pass
