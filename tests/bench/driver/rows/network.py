"""Servers on loopback. A server has one CPU and wrk another. Only the server's time counts."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from clients import clients, connect_and_echo, echo, load, saturated
from model import CPU, MEMORY, P99, THROUGHPUT, Contestant, Metric, Row, Sample, Settings, Target
from servers import example, serve, serve_nginx
from stage import MIB, Failure, Stage

PONG = b"pong\n"
HOMES = 2
SETTLE_SECONDS = 0.02

PER_CPU = Metric("requests per CPU-second", lambda s: s.jobs * 1e9 / s.cpu_ns, True)
IDLE_CPU = Metric("CPU while idle", lambda s: max(s.cpu_ns, 1))


def site(stage: Stage) -> Path:
    path = stage.directory / "site"
    path.mkdir(exist_ok=True)
    return path


def wrk_settings(stage: Stage, connections: int) -> Settings:
    """wrk runs on to its next tenth of a second."""
    return {"connections": connections, "ms": stage.size.scale(560)}


def fixed_reply(
    name: str, settings: Settings, command: str = "", **choices: Sequence[int]
) -> Contestant:
    """The server of this name in contestants/http/, or `command`: a program and its workload."""
    executable, workload = (command or f"http {name}").split()

    def run(stage: Stage, chosen: Settings) -> Sample:
        arguments = [f"{key}={chosen[key]}" for key in choices]
        with serve(stage, [stage.program(executable), workload, *arguments]) as server:
            return load(stage, server, "/_ping", PONG, chosen["connections"], chosen["ms"])

    return Contestant(name, run, settings, choices)


def ping(name: str, settings: Settings) -> Contestant:
    """ringpool-httpd's /_ping. Each home must have at least half of an even share of the work."""

    def run(stage: Stage, chosen: Settings) -> Sample:
        command = example(stage, "ringpool-httpd", chosen["workers"], site(stage))
        with serve(stage, command) as server:
            with saturated(server) if chosen.get("saturated") else nullcontext():
                sample = load(stage, server, "/_ping", PONG, chosen["connections"], chosen["ms"])
            homes = server.home_cpu_ns()
        if len(homes) != chosen["workers"] or min(homes) < sum(homes) / len(homes) / 2:
            raise Failure(f"{chosen['workers']} homes shared the load unevenly: {homes} ns of CPU")
        return sample

    return Contestant(name, run, settings)


def reply_rows(stage: Stage) -> Iterator[Row]:
    settings = dict(wrk_settings(stage, 256))
    yield Row(
        "http-fixed",
        "A fixed HTTP reply, 256 connections, server on one core",
        [
            *(fixed_reply(name, settings) for name in ("ringpool", "ring", "epoll")),
            fixed_reply("epoll-pool", settings, workers=(1, 4), oneshot=(0, 1)),
            fixed_reply("threads", settings),
            ping("httpd", settings | {"workers": 1}),
        ],
        [
            Target(CPU, ["ring"], 1.05),
            Target(PER_CPU, ["epoll"]),
            Target(PER_CPU, ["epoll-pool"]),
            Target(PER_CPU, ["threads"]),
            Target(CPU, ["ring"], subject="httpd"),
        ],
        unit="requests",
        tuned_for=CPU,
    )

    settings = settings | {"workers": HOMES}
    yield Row(
        "http-saturated",
        f"ringpool-httpd's /_ping on {HOMES} homes, while /_work saturates the task crew",
        [ping("ringpool", settings | {"saturated": 1}), ping("quiet", settings)],
        [Target(P99, ["quiet"], 2)],
        unit="requests",
    )


def file_row(stage: Stage, name: str, length: str, size: int, connections: int) -> Row:
    body = random.Random(1).randbytes(size)

    def run(stage: Stage, chosen: Settings) -> Sample:
        path = site(stage) / name
        if not path.exists():
            path.write_bytes(body)
        with (
            serve_nginx(stage, bool(chosen["sendfile"]))
            if "sendfile" in chosen
            else serve(stage, example(stage, "ringpool-httpd", 1, site(stage)))
        ) as server:
            return load(stage, server, f"/{name}", body, chosen["connections"], chosen["ms"])

    settings = wrk_settings(stage, connections)
    return Row(
        f"http-{name}",
        f"ringpool-httpd with a {length} file, {connections} connections, one worker",
        [
            Contestant("ringpool", run, settings),
            Contestant("nginx", run, settings, {"sendfile": (0, 1)}),
        ],
        [Target(PER_CPU, ["nginx"], 1), Target(THROUGHPUT, ["nginx"])],
        unit="requests",
        tuned_for=CPU,
    )


def hold_idle(stage: Stage, chosen: Settings) -> Sample:
    """Watches ringpool-echo while `count` connections, each used once, say nothing."""
    with serve(stage, example(stage, "ringpool-echo", HOMES)) as server, clients() as opened:
        connect_and_echo(server, opened, HOMES)
        idle_bytes = server.peak_bytes()
        connect_and_echo(server, opened, chosen["count"])
        time.sleep(SETTLE_SECONDS)
        started_cpu_ns = server.cpu_ns()
        time.sleep(chosen["ms"] / 1000)
        cpu_ns, peak_bytes = server.cpu_ns() - started_cpu_ns, server.peak_bytes()
        echo(opened)  # none was dropped
    return Sample(chosen["count"], chosen["ms"] * 1e6, cpu_ns, peak_bytes, idle_bytes)


def allowance(stage: Stage, chosen: Settings) -> Sample:
    """The server without those connections, and the 1 KiB that each of them may cost."""
    empty, count = hold_idle(stage, {**chosen, "count": 0}), chosen["count"]
    return replace(empty, jobs=count, peak_bytes=empty.peak_bytes + 1024 * count)


def connect_many(stage: Stage, chosen: Settings) -> Sample:
    """A job is a connection to ringpool-echo, with one echo as it opens and one when all are."""
    with serve(stage, example(stage, "ringpool-echo", 1)) as server, clients() as opened:
        connect_and_echo(server, opened, 1)
        idle_bytes, started_cpu_ns = server.peak_bytes(), server.cpu_ns()
        started_ns = time.monotonic_ns()
        connect_and_echo(server, opened, chosen["count"])
        echo(opened)
        elapsed_ns, cpu_ns = time.monotonic_ns() - started_ns, server.cpu_ns() - started_cpu_ns
        return Sample(chosen["count"], elapsed_ns, cpu_ns, server.peak_bytes(), idle_bytes)


def connection_rows(stage: Stage) -> Iterator[Row]:
    tenth = stage.size.scale(1000)
    idle = {"count": 10 * tenth, "ms": stage.size.scale(400)}
    yield Row(
        "idle-connections",
        f"{10 * tenth:,} idle connections on ringpool-echo, against none plus 1 KiB for each",
        [Contestant("ringpool", hold_idle, idle), Contestant("allowance", allowance, idle)],
        [Target(MEMORY, ["allowance"], 1), Target(IDLE_CPU, ["allowance"], 0, "excess")],
        unit="connections",
    )
    yield Row(
        "scale-connections",
        f"{10 * tenth:,} connections to ringpool-echo, against {tenth:,}",
        [
            Contestant("ringpool", connect_many, {"count": 10 * tenth}),
            Contestant("tenth", connect_many, {"count": tenth}),
        ],
        [Target(CPU, ["tenth"], 1.5), Target(MEMORY, ["tenth"], 1.5)],
        unit="connections",
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield from reply_rows(stage)
    yield file_row(stage, "4k", "4 KiB", 4096, 256)
    yield file_row(stage, "1m", "1 MiB", MIB, 16)
    yield from connection_rows(stage)
