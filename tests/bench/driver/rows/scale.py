"""Ten times the load: ringpool against itself at a tenth."""

from collections.abc import Iterator

from contestants import program
from model import CPU, MEMORY, Row, Target
from stage import Stage


def tenfold(name: str, what: str, workload: str, tenth: int) -> Row:
    return Row(
        name,
        f"{10 * tenth:,} {what}, against {tenth:,}",
        [
            program("ringpool", f"ringpool {workload}", {"count": 10 * tenth}),
            program("tenth", f"ringpool {workload}", {"count": tenth}),
        ],
        [Target(CPU, ["tenth"], 1.5), Target(MEMORY, ["tenth"], 1.5)],
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield tenfold("scale-queue", "queued tasks", "backlog", stage.size.scale(100_000))
    yield tenfold("scale-timers", "timers in flight", "timers", stage.size.scale(20_000))
