"""The two ends of a connection through ringpool-proxy, for tests that play both."""

import contextlib
import ctypes
import socket
import ssl
import struct
import subprocess
import threading

from servers import HANG

CLONE_NEWNS, CLONE_NEWUSER, MS_BIND = 0x20000, 0x10000000, 0x1000


def use_hosts(path):
    """For a child process: it alone sees that file as /etc/hosts."""
    libc = ctypes.CDLL(None)
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0:
        raise OSError("unshare")
    if libc.mount(bytes(path), b"/etc/hosts", None, ctypes.c_ulong(MS_BIND), None) != 0:
        raise OSError("mount")


def make_certificate(folder, name):
    """Returns the paths of a certificate for localhost, and of its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
    files = ["-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *names.split(), *files], check=True, capture_output=True)
    return cert, key


class Plain:
    """One end. A thread may send while another receives."""

    def __init__(self, connected):
        connected.settimeout(HANG)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connected

    def send(self, data):
        self.socket.sendall(data)

    def recv(self, size=1 << 16):
        return self.socket.recv(size)

    def end(self):
        self.socket.shutdown(socket.SHUT_WR)

    def read_to_end(self):
        return b"".join(iter(self.recv, b""))

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class Tls(Plain):
    """The same over TLS. An SSLSocket can neither half-close nor be shared between threads."""

    def __init__(self, connected, context):
        super().__init__(connected)
        self.lock, self.input, self.output = threading.Lock(), ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.input, self.output, server_hostname="localhost")
        while True:
            try:
                self.tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self.socket.sendall(self.output.read())
                self.fill()
        self.socket.sendall(self.output.read())
        self.plain, self.ended = bytearray(), False

    def fill(self):
        data = self.socket.recv(1 << 16)
        if not data:
            raise AssertionError("the connection has ended without close_notify")
        with self.lock:
            self.input.write(data)

    def decrypt(self):
        with contextlib.suppress(ssl.SSLWantReadError):
            with contextlib.suppress(ssl.SSLZeroReturnError):
                while data := self.tls.read(1 << 16):
                    self.plain += data
            self.ended = True

    def send(self, data):
        for start in range(0, len(data), 1 << 16):
            with self.lock:
                self.tls.write(data[start : start + (1 << 16)])
                records = self.output.read()
            self.socket.sendall(records)

    def recv(self, size=1 << 16):
        while True:
            with self.lock:
                self.decrypt()
                if self.plain or self.ended:
                    data = bytes(self.plain[:size])
                    del self.plain[:size]
                    return data
            self.fill()

    def end(self):
        with self.lock:
            self.decrypt()  # unwrap() fails if it meets data
            with contextlib.suppress(ssl.SSLWantReadError):
                self.tls.unwrap()
            records = self.output.read()
        self.socket.sendall(records)
