"""The benchmark's rows. Each module has one subject, and a function `rows` that yields them."""

from model import Row
from stage import Stage

from . import (
    contention,
    epoll,
    fibers,
    files,
    keys,
    network,
    overload,
    positions,
    receives,
    scale,
    scheduling,
    spill,
    stores,
    tasks,
)

SUBJECTS = (
    tasks,
    contention,
    files,
    positions,
    scale,
    receives,
    scheduling,
    overload,
    keys,
    spill,
    stores,
    network,
    fibers,
    epoll,
)


def all_rows(stage: Stage) -> list[Row]:
    return [row for subject in SUBJECTS for row in subject.rows(stage)]
