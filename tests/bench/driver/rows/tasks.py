"""Tasks, against other thread pools; and follow-ups, against the bare ring."""

from collections.abc import Iterator, Sequence

from contestants import program
from machine import CPUS
from model import CPU, P50, P99, THROUGHPUT, TIME, Contestant, Row, Settings, Target
from stage import Stage

PEERS = ("pthread", "libuv", "glib", "tbb")
SHAPES = ((1, 1), (1, 2), (2, 2), (4, 4))  # producers, workers
QUEUES = (1024, 65536)  # one that stays in the cache, and one that is seldom full
STEAL_LIMIT = 0.05
OTHER_LANGUAGES = ("tokio", "rayon", "go")


def executors(settings: Settings, queue: Sequence[int], **more: Sequence[int]) -> list[Contestant]:
    return [
        program("ringpool", "ringpool execute", settings, None, queue=queue, **more),
        program("pthread", "pthread execute", settings, None, queue=queue, **more),
        program("libuv", "libuv execute", settings, None, queue=queue, **more),
        program("glib", "glib execute", settings, None, **more),
        program("tbb", "tbb execute", settings, None, spawn=(0, 1), **more),
    ]


def all_executors(
    stage: Stage, settings: Settings, queue: Sequence[int], **more: Sequence[int]
) -> list[Contestant]:
    """With the peers in Rust and Go, where the run has them."""
    choices = {"tokio": more, "rayon": more, "go": more | {"queue": queue, "spawn": (0, 1)}}
    return executors(settings, queue, **more) + [
        program(name, f"{name} execute", settings, None, **choices[name])
        for name in stage.available(*OTHER_LANGUAGES)
    ]


def empty_rows(stage: Stage) -> Iterator[Row]:
    others = [peer for peer in PEERS if peer != "pthread"] + stage.available(*OTHER_LANGUAGES)
    for producers, workers in SHAPES:
        shape = {"producers": producers, "workers": workers}
        yield Row(
            f"empty-{producers}x{workers}",
            f"Empty tasks, producers/workers {producers}/{workers}",
            all_executors(stage, shape | {"count": stage.size.scale(2_000_000)}, QUEUES),
            [Target(THROUGHPUT, ["pthread"], 6), Target(THROUGHPUT, others, 1)],
            steal_limit=STEAL_LIMIT,
        )


def callback_rows(stage: Stage) -> Iterator[Row]:
    for producers, workers in SHAPES:
        settings = {"producers": producers, "workers": workers, "count": stage.size.scale(500_000)}
        queues = (1024, 8192)  # for each producer
        yield Row(
            f"callback-{producers}x{workers}",
            f"Empty tasks with a callback, producers/workers {producers}/{workers}",
            [
                program("ringpool", "ringpool callback", settings, queue=queues, inbox=(0, 1)),
                program("libuv", "libuv callback", settings, queue=queues),
            ],
            [Target(THROUGHPUT, ["libuv"], 2.5)],
        )


def histogram_rows(stage: Stage) -> Iterator[Row]:
    count = {"count": stage.size.scale(1_000_000)}
    for name, what, workload, settings in (
        ("tasks", "Empty tasks", "execute", count | {"workers": 1, "queue": QUEUES[1]}),
        ("chain", "No-op follow-ups", "chain", count),
    ):
        yield Row(
            f"histograms-{name}",
            f"{what}, with histograms",
            [
                program("ringpool", f"ringpool {workload}", settings | {"histograms": 1}),
                program("without", f"ringpool {workload}", settings),
            ],
            [Target(TIME, ["without"], 60, "excess")],
        )


def round_trip_row(stage: Stage) -> Row:
    settings = {"count": stage.size.scale(8000)}
    return Row(
        "round-trip",
        "One task at a time, submit to result",
        [
            program(name, f"{name} round-trip", settings, workers=(1, 2))
            for name in ("ringpool", "pthread")
        ],
        [Target(P50, ["pthread"], 1), Target(P99, ["pthread"], 1)],
        tuned_for=P50,
    )


def future_rows(stage: Stage) -> Iterator[Row]:
    for name, what, batch, count in (
        ("cpp-single", "a submit, then its get", 1, 8000),
        ("cpp-batch", "1,000 submits, then their gets", 1000, 200_000),
    ):
        settings = {"batch": batch, "count": stage.size.scale(count)}
        yield Row(
            name,
            f"C++ futures: {what}",
            [
                program("ringpool", "futures get", settings, workers=(1, 2)),
                program("asio", "asio get", settings, workers=(1, 2), packaged=(0, 1)),
            ],
            [Target(THROUGHPUT, ["asio"], 3)],
        )


def fork_join_row(stage: Stage, workers: int) -> Row:
    settings = {"workers": workers, "count": stage.size.scale(1_000_000)}
    reported = stage.available("rayon", "tokio", "go")
    return Row(
        "fork-join",
        "Tiny tasks that submit a child, recurse, and wait for it",
        [program(name, f"{name} fork-join", settings) for name in ("ringpool", "tbb", *reported)],
        [Target(THROUGHPUT, ["tbb"], 1), *(Target(THROUGHPUT, [peer]) for peer in reported)],
    )


def rows(stage: Stage) -> Iterator[Row]:
    scale = stage.size.scale
    yield from empty_rows(stage)
    yield from callback_rows(stage)
    yield round_trip_row(stage)
    yield from future_rows(stage)
    yield fork_join_row(stage, CPUS)

    for name, length, us in (("1us", "1 µs", 1), ("10us", "10 µs", 10), ("1ms", "1 ms", 1000)):
        settings = {"spins": round(us * stage.spins_per_us), "count": scale(200_000 * CPUS // us)}
        yield Row(
            f"tasks-{name}",
            f"Tasks of {length}",
            all_executors(stage, settings, [4096], workers=(CPUS, 2 * CPUS)),
            [Target(THROUGHPUT, [*PEERS, *stage.available(*OTHER_LANGUAGES)], 0.98)],
        )

    yield Row(
        "trickle",
        "A trickle of 1,000 tasks a second",
        executors({"workers": 2, "interval_ns": 1_000_000, "count": scale(300)}, [1024]),
        [Target(CPU, ["pthread"], 1.5), Target(P50, PEERS)],
        tuned_for=CPU,
    )

    chain = {"count": scale(1_000_000)}
    yield Row(
        "chain",
        "A chain of no-op follow-ups",
        [program("ringpool", "ringpool chain", chain), program("ring", "bare chain", chain)],
        [Target(TIME, ["ring"], 50, "excess")],
    )
    yield from histogram_rows(stage)
