"""Durable jobs of 104 bytes, in SQLite."""

from collections.abc import Iterator
from pathlib import Path

from contestants import program
from model import PEAK, THROUGHPUT, TIME, Contestant, Row, Target
from stage import Stage


def database(stage: Stage) -> Path:
    return stage.directory / "jobs.db"


def rows(stage: Stage) -> Iterator[Row]:
    def stored(name: str, workload: str, count: int) -> Contestant:
        return program(name, f"spill {workload}", {"count": stage.size.scale(count)}, database)

    yield Row(
        "spill-always",
        "Durable jobs stored, run and removed, 4,096 submits outstanding",
        [stored("ringpool", "always", 20_000), stored("commit-each", "commit-each", 400)],
        [Target(THROUGHPUT, ["commit-each"], 10)],
    )
    yield Row(
        "spill-overflow",
        "Durable jobs in overflow mode, with no backlog",
        [
            stored("ringpool", "overflow", 400_000),
            program("plain", "spill plain", {"count": stage.size.scale(400_000)}),
        ],
        [Target(TIME, ["plain"], 200, "excess")],
    )
    yield Row(
        "spill-backlog",
        f"{stage.size.scale(1_000_000):,} jobs stored, against a tenth",
        [stored("ringpool", "backlog", 1_000_000), stored("tenth", "backlog", 100_000)],
        [Target(PEAK, ["tenth"], 1.2)],
        once=True,
    )
