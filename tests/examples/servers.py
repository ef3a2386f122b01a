"""Starts, watches and stops a server under test. RINGPOOL_EXAMPLES names the folder with it."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["RINGPOOL_EXAMPLES"]).resolve()
HANG = 60  # seconds; only catches hangs
LONG_REPLY_TIMEOUT = 2  # seconds; on a busy machine, a client can itself stall for 0.3


def wait_until(condition, what):
    deadline = time.monotonic() + HANG
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"never came true: {what}")
        time.sleep(0.002)


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(1 << 20), b""))


def stop_process(process):
    """Like Ctrl-Z. Returns once all of its threads have stopped."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


class Server:
    """A server on a free loopback port."""

    def __init__(self, program, *arguments, **popen):
        self.log = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [EXAMPLES / program, "--port", "0", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            **popen,
        )
        self.greeting = ""
        self.proc = Path(f"/proc/{self.process.pid}")
        with self.process.stdout as out:
            ready = re.fullmatch(r"listening on \[?(.*?)\]?:(\d+)\n", out.readline())
        if not ready:
            raise AssertionError(f"exit status {self.process.wait(HANG)}: {self.errors()}")
        self.host, self.port = ready[1], int(ready[2])
        named = re.match(rf"{program}: driver (uring|epoll) \((.+)\)\n", self.errors())
        if not named:
            self.stop()
            raise AssertionError(f"it did not name its driver: {self.errors()}")
        self.greeting, self.driver, self.driver_reason = named[0], named[1], named[2]

    def connect(self, receive_buffer=None, segment=None):
        """A small `segment` keeps the server's send buffer small too."""
        client = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        if receive_buffer:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        if segment:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, segment)
        client.settimeout(HANG)
        client.connect((self.host, self.port))
        return client

    def unsent(self):
        """For each of its IPv4 connections, the bytes that the client has yet to take."""
        rows = (line.split() for line in self.read("net/tcp").splitlines())
        mine = (row for row in rows if row[1].endswith(f":{self.port:04X}"))
        return [int(row[4].split(":")[0], 16) for row in mine]

    def errors(self):
        """What it has said on standard error since it named its driver."""
        return os.pread(self.log.fileno(), 1 << 20, len(self.greeting)).decode()

    def report(self):
        """What SIGUSR1 prints. One that gave up on a home, which had no CPU, is asked for again."""
        deadline, text = time.monotonic() + HANG, "not answering"
        while "not answering" in text and time.monotonic() < deadline:
            before = len(self.errors())
            self.process.send_signal(signal.SIGUSR1)
            wait_until(lambda: re.search(r"home \d.*\n", self.errors()[before:]), "it reports")
            text = self.errors()[before:]
        return text

    def sockets(self):
        """How many it has open. Unlike its descriptors, they do not vary with its workers."""
        return sum(fd.is_socket() for fd in (self.proc / "fd").iterdir())

    def memory(self):
        """Resident bytes of its own."""
        return 1024 * int(re.search(r"Anonymous:\s*(\d+)", self.read("smaps_rollup"))[1])

    def is_sanitized(self):
        """If so, its memory says nothing about the program."""
        return re.search(rb"__[at]san_init", (self.proc / "exe").read_bytes()) is not None

    def read(self, name):
        return (self.proc / name).read_text()

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        return self.wait()

    def wait(self):
        try:
            return self.process.wait(HANG)
        finally:
            self.process.kill()


class ServerCase(unittest.TestCase):
    """After a test its clients are closed, and its servers must stop cleanly."""

    program = None

    def start(self, *arguments, **popen):
        self.server = Server(self.program, *arguments, **popen)
        self.addCleanup(self.require_clean_exit, self.server)
        asked = popen.get("env", os.environ).get("RINGPOOL_DRIVER")
        if asked:
            self.assertEqual(self.server.driver, asked)
        return self.server

    def require_clean_exit(self, server):
        with server.log:
            if server.process.returncode is None:
                self.assertEqual(server.stop(), 0, server.errors())

    def connect(self, **options):
        return self.enterContext(self.server.connect(**options))

    def read_through_idle_timeout(self, read):
        """Calls `read` at an easy pace, until a silent client that came later has been dropped."""
        silent = self.connect()
        while not select.select([silent], [], [], LONG_REPLY_TIMEOUT / 15)[0]:
            read()
        self.assertEqual(silent.recv(1), b"")
