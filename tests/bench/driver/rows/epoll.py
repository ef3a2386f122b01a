"""The epoll driver: against an epoll loop, libuv and cp, and for tasks against io_uring."""

from collections.abc import Iterator
from dataclasses import replace

from model import CPU, P50, THROUGHPUT, Contestant, Row, Sample, Settings, Target
from stage import Stage

from . import contention, fibers, files, network, tasks

AS_FAST = 0.95
TASK_ROWS = (
    "empty-1x1",
    "empty-1x2",
    "empty-4x4",
    "callback-1x1",
    "callback-2x2",
    "round-trip",
    "fork-join",
    "tasks-10us",
    "trickle",
    "busy-empty-1x2",
    "busy-round-trip",
)


def on_driver(driver: str, contestant: Contestant, name: str) -> Contestant:
    def run(stage: Stage, chosen: Settings) -> Sample:
        with stage.variable("RINGPOOL_DRIVER", driver):
            return contestant.run(stage, chosen)

    return replace(contestant, name=name, run=run)


def contestant_of(row: Row, name: str) -> Contestant:
    return next(each for each in row.contestants if each.name == name)


def with_epoll(row: Row, peers: list[Contestant], target: Target) -> Row:
    """The same work, with `ringpool` on epoll, and beside it as `uring`."""
    ours = contestant_of(row, "ringpool")
    return replace(
        row,
        name=f"epoll-{row.name}",
        title=f"{row.title}; epoll driver",
        contestants=[on_driver("epoll", ours, "ringpool"), on_driver("uring", ours, "uring"), *peers],
        targets=[target, *([Target(target.metric, ["uring"])] if peers else [])],
    )


def libuv_reads(row: Row) -> Contestant:
    """With the size of its pool tuned, from its default of 4."""
    settings = contestant_of(row, "ringpool").settings
    return files.reader("libuv", "libuv reads", settings, workers=(1, 4, 16, 64))


def task_target(row: Row) -> Target:
    metric = {"round-trip": P50, "trickle": CPU}.get(row.name.removeprefix("busy-"), THROUGHPUT)
    return Target(metric, ["uring"], AS_FAST if metric.higher_is_better else 1 / AS_FAST)


def rows(stage: Stage) -> Iterator[Row]:
    subjects = (tasks, contention, files, network)
    plain = {row.name: row for subject in subjects for row in subject.rows(stage)}

    row = plain["http-fixed"]
    yield with_epoll(row, [contestant_of(row, "epoll")], Target(CPU, ["epoll"], 1.1))
    row = fibers.http_row(stage)
    callbacks = on_driver("epoll", contestant_of(row, "callbacks"), "callbacks")
    yield with_epoll(row, [callbacks], Target(CPU, ["callbacks"]))
    for row in plain["cached-reads"], plain["direct-reads"], plain["overlay-reads"]:
        yield with_epoll(row, [libuv_reads(row)], Target(THROUGHPUT, ["libuv"], 1))
    for row in plain["copy-file"], plain["copy-tree"]:
        yield with_epoll(row, [contestant_of(row, "cp")], Target(THROUGHPUT, ["cp"], 0.9))
    for name in TASK_ROWS:
        yield with_epoll(plain[name], [], task_target(plain[name]))
