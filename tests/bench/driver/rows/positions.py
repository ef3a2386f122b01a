"""Transfers at offset -1, a descriptor's own position."""

import os
from collections.abc import Iterator
from pathlib import Path

from contestants import program
from model import CPU, THROUGHPUT, Row, Target
from stage import Stage

from .files import reader


def new_file(stage: Stage) -> Path:
    return stage.directory / f"records-{os.getpid()}"


def rows(stage: Stage) -> Iterator[Row]:
    count = {"count": stage.size.scale(100_000)}
    yield Row(
        "position-writes",
        "100-byte writes at offset -1 to one file, 64 in flight",
        [
            program("ringpool", "ringpool records", count | {"depth": 64}, new_file),
            program("write", "bare records", count, new_file),
        ],
        [Target(THROUGHPUT, ["write"]), Target(CPU, ["write"])],
        unit="writes",
    )

    count = {"count": stage.size.scale(16_000)}
    yield Row(
        "position-reads",
        "A chain of 64 KiB reads at offset -1 of a cached file",
        [reader("ringpool", "ringpool scan", count), reader("read", "bare scan", count)],
        [Target(THROUGHPUT, ["read"]), Target(CPU, ["read"])],
        unit="reads",
    )

    count = {"count": stage.size.scale(100_000)}
    yield Row(
        "position-pipe",
        "A chain of a write and a read at offset -1 on a pipe",
        [program("ringpool", "ringpool pipe", count), program("ring", "bare pipe", count)],
        [Target(THROUGHPUT, ["ring"]), Target(CPU, ["ring"])],
        unit="pairs",
    )
