"""The task rows again, and a read, on a host that is not quiet, against their targets' peers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from machine import ALLOWED_CPUS
from model import P50, P99, THROUGHPUT, Row, Target
from stage import Host, Stage

from .files import reader
from .tasks import callback_rows, empty_rows, fork_join_row, round_trip_row

# Two busy processes would disturb nobody on a large machine, so they share two CPUs with the race.
BUSY = Host(ALLOWED_CPUS[:2], busy=True)
HOSTS = (
    ("busy", "beside two busy processes", BUSY),
    ("onecpu", "all on one CPU", Host(ALLOWED_CPUS[-1:])),
)


def rows_and_targets(stage: Stage) -> Iterator[tuple[Row, Sequence[Target]]]:
    for row in empty_rows(stage):
        yield row, [Target(THROUGHPUT, ["pthread"], 3)]
    for row in callback_rows(stage):
        yield row, [Target(THROUGHPUT, ["libuv"], 1.2)]
    round_trip = replace(round_trip_row(stage), tuned_for=P99)
    yield round_trip, [Target(P99, ["pthread"], 1), Target(P50, ["pthread"])]
    fork_join = fork_join_row(stage, workers=2)
    yield fork_join, [Target(THROUGHPUT, [peer]) for peer in ("tbb", *stage.available("rayon"))]


def busy_read_row(stage: Stage) -> Row:
    """The reads are direct, so that the reader sleeps in each and must win a CPU back.

    ringpool's are follow-ups, on one thread like the bare ring's. Those of `outside` come from
    another thread, which waits for each, so they need two more wake-ups.
    """
    single = {"direct": 1, "depth": 1, "workers": 1, "count": stage.size.scale(4000)}
    return Row(
        "busy-read",
        "One O_DIRECT 4 KiB read at a time, beside two busy processes",
        [
            reader("ringpool", "ringpool reads", single),
            reader("ring", "bare reads", single),
            reader("outside", "ringpool read-latency", single),
        ],
        [
            Target(P99, ["ring"], 1.5),
            Target(P50, ["ring"]),
            Target(P99, ["ring"], subject="outside"),
        ],
        unit="reads",
        host=BUSY,
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield busy_read_row(stage)
    for prefix, where, host in HOSTS:
        for row, targets in rows_and_targets(stage):
            named = {"ringpool", *(peer for target in targets for peer in target.peers)}
            yield replace(
                row,
                name=f"{prefix}-{row.name}",
                title=f"{row.title}, {where}",
                contestants=[each for each in row.contestants if each.name in named],
                targets=targets,
                host=host,
            )
