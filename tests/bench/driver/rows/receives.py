"""Ending many receives that wait at one home: ringpool against itself with a tenth of them."""

from collections.abc import Iterator, Sequence

from contestants import program
from model import CPU, Row, Target
from stage import Stage

# In linear time a run takes about a second. In quadratic time it can take hours.
HANG_SECONDS = 15

# The row's name, its title, its workload and that workload's settings, and the target.
WAYS: Sequence[tuple[str, str, str, dict[str, int], float | None]] = (
    ("cancel", "Cancelling {}, oldest first", "cancel-receives", {}, 1.5),
    ("expire", "Expiring {}", "expire-receives", {}, 1.5),
    ("shutdown", "Ending {} by shutdown_now", "shutdown-receives", {}, 1.5),
    ("cancel-random", "Cancelling {} in random order", "cancel-receives", {"random": 1}, None),
)


def rows(stage: Stage) -> Iterator[Row]:
    tenth = stage.size.scale(3200)
    for way, title, workload, settings, bound in WAYS:
        yield Row(
            f"receives-{way}",
            f"{title.format(f'{10 * tenth:,} pending receives')}, against {tenth:,}",
            [
                program(name, f"ringpool {workload}", settings | {"count": count})
                for name, count in (("ringpool", 10 * tenth), ("tenth", tenth))
            ],
            [Target(CPU, ["tenth"], bound)],
            unit="receives",
            conditions=lambda stage: stage.limited_to(HANG_SECONDS),
        )
