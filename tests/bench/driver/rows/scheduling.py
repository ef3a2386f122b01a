"""Cases that have made schedulers slow: ringpool against itself without the difficulty."""

from collections.abc import Iterator

from contestants import program
from model import CPU, Metric, Row, Target
from stage import Stage

TURN_NS = 1_000_000  # as in contestants/ringpool/stall.c

ALL_STARTED = Metric("time until all start", lambda s: s.elapsed_ns)
STALL = Metric("longest stall", lambda s: max(s.max_ns - TURN_NS, 1) if s.max_ns else None)


def rows(stage: Stage) -> Iterator[Row]:
    count = stage.size.scale(100_000)
    yield Row(
        "some-timeouts",
        f"{count:,} queued tasks with a timeout on every third, against on all",
        [
            program(name, "ringpool timeouts", {"count": count, "every": every})
            for name, every in (("ringpool", 3), ("all", 1))
        ],
        [Target(CPU, ["all"], 1.1)],
    )

    count = stage.size.scale(2000)
    yield Row(
        "blocking-start",
        f"Starting {count:,} tasks that block beside one that computes, against without it",
        [
            program("ringpool", "ringpool growth", {"count": count, "computing": 1}),
            program("quiet", "ringpool growth", {"count": count}),
        ],
        [Target(ALL_STARTED, ["quiet"])],
        once=True,
        durations=[ALL_STARTED],
    )

    count = stage.size.scale(1000)
    yield Row(
        "home-stall",
        "A callback that submits every millisecond, beside a starved submitter at nice 19",
        [
            program("ringpool", "ringpool stall", {"count": count, "submitter": 1}),
            program("quiet", "ringpool stall", {"count": count}),
        ],
        [Target(STALL, ["quiet"], kind="excess")],
        durations=[STALL],
    )
