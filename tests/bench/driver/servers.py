"""Starts servers on loopback, measures them from outside, and always stops them."""

import ctypes
import os
import re
import resource
import select
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stage import HANG_SECONDS, Command, Failure, Stage

HOST = "127.0.0.1"
SERVER_CPU, CLIENT_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
STOP_SECONDS = 10
COMPUTE_FOR_EVER = ("sh", "-c", "echo && while :; do :; done")

NGINX_CONFIGURATION = """
daemon off;
master_process off;  # the one worker is the process that is measured
pid nginx.pid;
events {{ worker_connections 1024; multi_accept on; }}
http {{
    access_log off;
    open_file_cache off;
    sendfile {sendfile};
    sendfile_max_chunk 0;
    tcp_nopush on;
    tcp_nodelay on;
    keepalive_requests 1000000000;
    server_tokens off;
    etag off;
    client_body_temp_path .;
    fastcgi_temp_path .;
    proxy_temp_path .;
    scgi_temp_path .;
    uwsgi_temp_path .;
    server {{ listen {host}:{port} backlog=4096; root site; }}
}}
"""

HAPROXY_CONFIGURATION = """
global
    nbthread 1
    maxconn 1000
defaults
    mode tcp
    no log
    timeout connect 60s
    timeout client 60s
    timeout server 60s
    {smart}option tcp-smart-accept
    {smart}option tcp-smart-connect
listen proxy
    bind {host}:{port} backlog 4096
    server backend {host}:{backend_port}
"""


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_ns(self) -> int:
        """Of all its threads, living or not. The kernel's iou-wrk threads are among them."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            raise Failure("the server has gone")
        return time.clock_gettime_ns(clock.value)

    def peak_bytes(self) -> int:
        return int(status_field(self.pid, "VmHWM")) * 1024

    def home_cpu_ns(self) -> list[int]:
        return [
            int((thread / "schedstat").read_text().split()[0])
            for thread in Path(f"/proc/{self.pid}/task").iterdir()
            if re.search(r"-io\d+$", read_if_there(thread / "comm"))
        ]

    def connect(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), HANG_SECONDS)


def read_if_there(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status_field(pid: int, name: str) -> str:
    field = re.search(rf"^{name}:\s*(\w+)", read_if_there(Path(f"/proc/{pid}/status")), re.M)
    if not field:
        raise Failure(f"process {pid} has gone")
    return field[1]


@contextmanager
def child(
    stage: Stage, command: Command, *cpus: int, wrapper: Command = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command on these CPUs. It ends with the block, or with this process if that is killed.

    Its first line of output is its process ID, which under a wrapper is not the child's own.
    """
    if stage.verbose:
        print(shlex.join(map(str, command)), file=sys.stderr)
    cpu_list = ",".join(map(str, cpus))
    script = f'echo $$ && exec setpriv --pdeathsig KILL taskset --cpu-list {cpu_list} "$@"'
    with subprocess.Popen(
        [*wrapper, "sh", "-c", script, "sh", *command],
        bufsize=0,
        stdout=subprocess.PIPE,
        process_group=0,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def next_line(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout
    if not select.select([process.stdout], [], [], HANG_SECONDS)[0]:
        raise Failure(f"no output after {HANG_SECONDS} s")
    return process.stdout.readline().decode(errors="replace")


@contextmanager
def neighbours(stage: Stage) -> Iterator[None]:
    """On a busy host, the server and its client each share their CPU with a busy process."""
    with ExitStack() as running:
        for cpu in (SERVER_CPU, CLIENT_CPU) if stage.host.busy else ():
            process = running.enter_context(child(stage, COMPUTE_FOR_EVER, cpu))
            next_line(process)  # its process ID
            if not next_line(process):
                raise Failure("a busy process did not start")
        yield


def announced_port(process: subprocess.Popen[bytes]) -> int | None:
    address = re.match(rf"listening on {re.escape(HOST)}:(\d+)", next_line(process))
    return int(address[1]) if address else None


def await_port(process: subprocess.Popen[bytes], port: int) -> int | None:
    deadline = time.monotonic() + HANG_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection((HOST, port)):
            return port
        time.sleep(0.002)
    return None


@contextmanager
def serve(
    stage: Stage, command: Command, port: int | None = None, cpu: int = SERVER_CPU
) -> Iterator[Server]:
    """Runs a server that has been given a `port`, or picks one and says which."""
    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    with child(stage, [*stage.environment, *command], cpu, wrapper=stage.wrapper) as process:
        pid = next_line(process).strip()
        port = await_port(process, port) if port else announced_port(process)
        if not (pid.isdigit() and port):
            raise Failure(f"{command[0]} did not start")
        try:
            yield Server(int(pid), port)
            if process.poll() is not None:
                raise Failure(f"{command[0]} ended with status {process.returncode}")
        except OSError as error:
            raise Failure(f"{command[0]}: {error}") from error
        if stage.wrapper:  # which needs an orderly end to write its profile
            os.kill(int(pid), signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)


def example(stage: Stage, name: str, workers: int, *operands: str | Path) -> Command:
    options = ["--bind", HOST, "--port", "0", "--workers", str(workers)]
    return [stage.build / "examples" / name, *options, *operands]


@contextmanager
def reserved_port() -> Iterator[int]:
    """A server may bind this port, and nobody else is given it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        yield reservation.getsockname()[1]


@contextmanager
def serve_nginx(stage: Stage, sendfile: bool) -> Iterator[Server]:
    """Serves the stage's directory `site`, and writes nothing outside the stage."""
    with reserved_port() as port:
        configuration = stage.directory / "nginx.conf"
        configuration.write_text(
            NGINX_CONFIGURATION.format(host=HOST, port=port, sendfile="on" if sendfile else "off")
        )
        nginx = stage.build / "nginx" / "usr" / "sbin" / "nginx"
        command: Command = [nginx, "-e", "stderr", "-p", stage.directory, "-c", configuration]
        with serve(stage, command, port) as server:
            yield server


@contextmanager
def serve_backend(stage: Stage, keep_alive: bool) -> Iterator[Server]:
    """A fixed reply for a proxy to relay. It is no contestant, so it shares the client's CPU."""
    command: Command = [stage.program("http"), "epoll" if keep_alive else "epoll-once"]
    with serve(replace(stage, wrapper=()), command, cpu=CLIENT_CPU) as server:
        yield server


@contextmanager
def serve_haproxy(stage: Stage, backend: Server, smart: bool) -> Iterator[Server]:
    """With `smart` it saves an ACK on each side of a new connection, whose client speaks first."""
    with reserved_port() as port:
        configuration = stage.directory / "haproxy.cfg"
        configuration.write_text(
            HAPROXY_CONFIGURATION.format(
                host=HOST, port=port, backend_port=backend.port, smart="" if smart else "no "
            )
        )
        haproxy = stage.build / "haproxy" / "usr" / "sbin" / "haproxy"
        with serve(stage, [haproxy, "-db", "-f", configuration], port) as server:
            yield server
