"""Fibers, on one core: against ringpool's own callbacks, goroutines, Tokio's tasks and HAProxy."""

from collections.abc import Iterator
from dataclasses import replace

from clients import load
from contestants import program
from model import CPU, THROUGHPUT, Contestant, Metric, Row, Sample, Settings, Target
from servers import CLIENT_CPU, HOST, SERVER_CPU, example, serve, serve_backend, serve_haproxy
from stage import MIB, Host, LeftOut, Stage

from .network import PER_CPU, PONG, fixed_reply, wrk_settings

ONE_CORE = Host([SERVER_CPU])
BUSY = Host([SERVER_CPU, CLIENT_CPU], busy=True)

# A child that is joined at once, a fan-out that fits Go's local run queue, and a crowd.
BATCHES = (1, 100, 10_000)


def grown(sample: Sample, figure: str) -> int:
    """At least a byte, since it is divided by."""
    return max(sample.more[figure] - sample.more["before_bytes"], 1)


EACH_WAITING = Metric("KiB each", lambda s: grown(s, "waiting_bytes") / s.jobs / 1024)
STILL_HELD = Metric("MiB still held", lambda s: grown(s, "after_bytes") / MIB)


def on_busy_host(row: Row) -> Row:
    """With only the row's first target, and that target's peers."""
    target = row.targets[0]
    return replace(
        row,
        name=f"busy-{row.name}",
        title=f"{row.title}, beside two busy processes",
        contestants=[each for each in row.contestants if each.name in ("ringpool", *target.peers)],
        targets=[target],
        host=BUSY,
    )


def http_row(stage: Stage) -> Row:
    settings, peers = wrk_settings(stage, 256), stage.available("go", "tokio")
    return Row(
        "fibers-http",
        "A fixed HTTP reply, a fiber for each of 256 connections",
        [
            fixed_reply("ringpool", settings, "fibers http"),
            fixed_reply("callbacks", settings, "http ringpool"),
            *(fixed_reply(peer, settings, f"{peer} http") for peer in peers),
        ],
        [Target(CPU, ["callbacks"], 1.15), *(Target(PER_CPU, [peer], 1) for peer in peers)],
        unit="requests",
        tuned_for=CPU,
    )


def beside_go(stage: Stage, workload: str, settings: Settings) -> list[Contestant]:
    return [
        program("ringpool", f"fibers {workload}", settings),
        *(program(peer, f"{peer} {workload}", settings) for peer in stage.available("go")),
    ]


def spawn_row(stage: Stage, batch: int) -> Row:
    settings = {"batch": batch, "count": stage.size.scale(2_000_000)}
    return Row(
        f"fibers-spawn-{batch}",
        f"Spawning empty fibers and waiting for them, {batch:,} at a time",
        [
            *beside_go(stage, "spawn", settings),
            program("jobs", "fibers spawn", settings | {"jobs": 1}),
        ],
        [Target(THROUGHPUT, ["go"], 1), Target(THROUGHPUT, ["go"], subject="jobs")],
        unit="fibers",
        host=ONE_CORE,
    )


def switch_row(stage: Stage, workload: str, title: str) -> Row:
    return Row(
        f"fibers-{workload}",
        title,
        beside_go(stage, workload, {"count": stage.size.scale(4_000_000)}),
        [Target(THROUGHPUT, ["go"], 1)],
        unit="switches",
        host=ONE_CORE,
    )


def if_all_fit(contestant: Contestant) -> Contestant:
    def run(stage: Stage, chosen: Settings) -> Sample:
        sample = contestant.run(stage, chosen)
        if (spawned := sample.more["spawned"]) < sample.jobs:
            raise LeftOut(
                f"there were stacks for only {spawned:,} fibers; "
                "before Linux 6.13, raise vm.max_map_count"
            )
        return sample

    return replace(contestant, run=run)


def waiting_row(stage: Stage) -> Row:
    """However few the fibers, their stacks are kept for a second. Only a tiny run waits less."""
    count = stage.size.scale(100_000)
    settings = {"count": count, "after_ms": min(stage.size.scale(12_000), 3000)}
    return Row(
        "fibers-waiting",
        f"{count:,} fibers in a receive, each with a 4 KiB buffer on its stack",
        [if_all_fit(each) for each in beside_go(stage, "waiting", settings)],
        [
            Target(EACH_WAITING, [], 10, "count"),
            Target(EACH_WAITING, ["go"]),
            Target(STILL_HELD, [], kind="count"),
        ],
        unit="fibers",
        once=True,
        host=ONE_CORE,
        counts=[EACH_WAITING, STILL_HELD],
    )


def proxy_row(stage: Stage, keep_alive: bool) -> Row:
    def run(stage: Stage, chosen: Settings) -> Sample:
        connections, ms = chosen["connections"], chosen["ms"]
        with serve_backend(stage, keep_alive) as backend:
            with (
                serve_haproxy(stage, backend, bool(chosen["smart"]))
                if "smart" in chosen
                else serve(stage, example(stage, "ringpool-proxy", 1, f"{HOST}:{backend.port}"))
            ) as proxy:
                return load(stage, proxy, "/_ping", PONG, connections, ms, keep_alive)

    settings = wrk_settings(stage, 256)
    use = "kept alive" if keep_alive else "each for one request"
    return Row(
        "proxy-keep-alive" if keep_alive else "proxy-reconnect",
        f"ringpool-proxy on one thread, 256 connections, {use}",
        [
            Contestant("ringpool", run, settings),
            Contestant("haproxy", run, settings, {"smart": (0,) if keep_alive else (0, 1)}),
        ],
        [Target(PER_CPU, ["haproxy"], 1 if keep_alive else None), Target(THROUGHPUT, ["haproxy"])],
        unit="requests",
        tuned_for=CPU,
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield http_row(stage)
    yield on_busy_host(http_row(stage))
    for batch in BATCHES:
        yield spawn_row(stage, batch)
    yield switch_row(stage, "yield", "Two fibers that yield to each other")
    yield switch_row(stage, "hand-over", "Two fibers that hand over through semaphores")
    yield waiting_row(stage)
    yield proxy_row(stage, keep_alive=True)
    yield on_busy_host(proxy_row(stage, keep_alive=True))
    yield proxy_row(stage, keep_alive=False)
