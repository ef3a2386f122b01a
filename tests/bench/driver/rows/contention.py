"""The task rows again on a host that is not quiet, against the peers that their targets name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from machine import ALLOWED_CPUS
from model import P50, P99, THROUGHPUT, Row, Target
from stage import Host, Stage

from .tasks import callback_rows, empty_rows, fork_join_row, round_trip_row

# Two busy processes would disturb nobody on a large machine, so they share two CPUs with the race.
HOSTS = (
    ("busy", "beside two busy processes", Host(ALLOWED_CPUS[:2], busy=True)),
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


def rows(stage: Stage) -> Iterator[Row]:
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
