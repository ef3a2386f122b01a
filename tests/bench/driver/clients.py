"""Puts load on a server, and checks what comes back."""

import json
import os
import re
import select
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from model import Sample
from servers import (
    CLIENT_CPU,
    HOST,
    Server,
    child,
    neighbours,
    next_line,
    read_if_there,
    status_field,
)
from stage import HANG_SECONDS, Failure, Stage

ECHOES_AT_ONCE = 50
MOST_WORK_REQUESTS = 5000
LONGEST_WORK = "/_work?ms=10000"


@contextmanager
def clients() -> Iterator[list[socket.socket]]:
    """A list for connections. They end with a reset, which leaves no port in TIME_WAIT."""
    opened: list[socket.socket] = []
    try:
        yield opened
    finally:
        for client in opened:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()


def send_request(client: socket.socket, path: str) -> None:
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())


def read_reply(client: socket.socket, status: int) -> tuple[bytes, bytes]:
    """Returns the head and the body."""
    with client.makefile("rb") as stream:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (line := stream.readline()):
            head += line
        length = re.search(rb"\r\ncontent-length: *(\d+)\r\n", head, re.IGNORECASE)
        if not (head.startswith(b"HTTP/1.1 %d " % status) and length):
            raise Failure(f"expected status {status} and a length, not {head[:200]!r}")
        return head, stream.read(int(length[1]))


def check_replies(server: Server, path: str, body: bytes, connections: int, each: int) -> int:
    """Compares `each` replies on every connection with `body`. Returns their size with the head."""
    with clients() as opened:
        opened.extend(server.connect() for _ in range(connections))
        for _ in range(each):
            for client in opened:
                send_request(client, path)
            for client in opened:
                head, received = read_reply(client, 200)
                if received != body:
                    raise Failure(f"a reply to {path} has the wrong body")
    return len(head) + len(body)


def load(
    stage: Stage,
    server: Server,
    path: str,
    body: bytes,
    connections: int,
    ms: int,
    keep_alive: bool = True,
) -> Sample:
    """Runs wrk. It reads no bodies, so they are compared first, and then its bytes must add up.

    Without `keep_alive` the server is one whose replies end the connection. wrk then opens another.
    """
    reply_size = check_replies(server, path, body, connections, 2 if keep_alive else 1)
    script = Path(__file__).with_name("summary.lua")
    options = ["-t1", f"-c{connections}", f"-d{HANG_SECONDS}", "-s", str(script)]
    command = ["wrk", *options, f"http://{HOST}:{server.port}{path}"]
    started_cpu_ns = server.cpu_ns()
    with neighbours(stage), child(stage, command, CLIENT_CPU) as wrk:
        # Its own limit is in whole seconds. It stops early for SIGINT, once it has a handler.
        next_line(wrk)
        await_wrk(wrk, lambda: is_wrk(wrk.pid) and catches(wrk.pid, signal.SIGINT))
        time.sleep(ms / 1000)
        # On a busy machine a short run may have no reply yet. This many bytes hold a whole one.
        await_wrk(wrk, lambda: read_by_threads(wrk.pid) >= connections * reply_size)
        wrk.send_signal(signal.SIGINT)
        while not (line := next_line(wrk)).startswith("{"):
            if not line:
                raise Failure("wrk gave no summary")
        cpu_ns = server.cpu_ns() - started_cpu_ns

    summary = json.loads(line)
    requests, received = summary["requests"], summary["bytes"]
    if any(summary["errors"].values()):
        raise Failure(f"wrk had errors on {path}: {summary['errors']}")
    if not 0 < requests <= received // reply_size <= requests + connections:
        raise Failure(f"{requests} replies of {reply_size} bytes came to {received} bytes")
    return Sample(
        jobs=received // reply_size,
        elapsed_ns=summary["us"] * 1000,
        cpu_ns=cpu_ns,
        peak_bytes=server.peak_bytes(),
        p50_ns=summary["p50_us"] * 1000,
        p99_ns=summary["p99_us"] * 1000,
    )


def await_wrk(wrk: subprocess.Popen[bytes], has_happened: Callable[[], bool]) -> None:
    while not has_happened():
        if wrk.poll() is not None:
            raise Failure(f"wrk ended with status {wrk.returncode}")
        time.sleep(0.002)


def read_by_threads(pid: int) -> int:
    """Bytes that a process has read, apart from its main thread's."""
    threads = [path for path in Path(f"/proc/{pid}/task").iterdir() if path.name != str(pid)]
    counts = "".join(read_if_there(thread / "io") for thread in threads)
    return sum(map(int, re.findall(r"rchar: (\d+)", counts)))


def is_wrk(pid: int) -> bool:
    return status_field(pid, "Name") == "wrk"


def catches(pid: int, number: int) -> bool:
    return bool(int(status_field(pid, "SigCgt"), 16) >> (number - 1) & 1)


@contextmanager
def saturated(server: Server) -> Iterator[None]:
    """Keeps ringpool-httpd's task crew full: it refuses work before the block, and after it."""
    with clients() as opened:
        replies = select.poll()
        while not (ready := replies.poll(1)):
            if len(opened) == MOST_WORK_REQUESTS:
                raise Failure(f"{len(opened)} requests did not saturate the task crew")
            opened.append(server.connect())
            send_request(opened[-1], LONGEST_WORK)
            replies.register(opened[-1], select.POLLIN)
        read_reply(next(client for client in opened if client.fileno() == ready[0][0]), 503)
        yield
        opened.append(server.connect())
        send_request(opened[-1], "/_work?ms=1")
        read_reply(opened[-1], 503)


def echo(connections: Sequence[socket.socket]) -> None:
    """Sends each connection a message of its own, and compares what comes back."""
    for first in range(0, len(connections), ECHOES_AT_ONCE):
        messages = {each: os.urandom(64) for each in connections[first : first + ECHOES_AT_ONCE]}
        for client, message in messages.items():
            client.sendall(message)
        for client, message in messages.items():
            received = b""
            while len(received) < len(message) and (more := client.recv(4096)):
                received += more
            if received != message:
                raise Failure(f"the echo of {message!r} was {received!r}")


def connect_and_echo(server: Server, opened: list[socket.socket], count: int) -> None:
    """Adds connections. The echo proves that each was accepted, and keeps the backlog short."""
    for first in range(0, count, ECHOES_AT_ONCE):
        batch = min(ECHOES_AT_ONCE, count - first)
        opened.extend(server.connect() for _ in range(batch))
        echo(opened[-batch:])
