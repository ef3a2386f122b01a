"""More load, threads or homes: ringpool against itself with a fraction of them."""

from collections.abc import Iterator
from dataclasses import replace

from contestants import program
from model import CPU, MEMORY, Row, Settings, Target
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


def tenfold_cpu(name: str, what: str, workload: str, tenth: int) -> Row:
    """For a load whose memory is mostly the jobs that the caller owns."""
    return replace(tenfold(name, what, workload, tenth), targets=[Target(CPU, ["tenth"], 1.5)])


def sixteenfold(name: str, what: str, workload: str, settings: Settings, **few: int) -> Row:
    """The same jobs, with sixteen times as many of the one thing that `few` counts."""
    ((key, value),) = few.items()
    return Row(
        name,
        f"{what.format(16 * value)}, against {value}",
        [
            program("ringpool", f"ringpool {workload}", {**settings, key: 16 * value}),
            program("sixteenth", f"ringpool {workload}", {**settings, key: value}),
        ],
        [Target(CPU, ["sixteenth"], 4)],
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield tenfold("scale-queue", "queued tasks", "backlog", stage.size.scale(100_000))
    yield tenfold("scale-timers", "timers in flight", "timers", stage.size.scale(20_000))

    scale = stage.size.scale
    yield tenfold_cpu("scale-group", "tasks in a group that spans two pools", "group", scale(4000))
    yield tenfold_cpu("scale-room", "clients waiting for 16 places", "room", scale(2000))

    tasks = {"workers": 2, "queue": 4096, "count": scale(2_000_000)}
    yield sixteenfold("scale-submitters", "{} submitters of tasks", "execute", tasks, producers=4)
    for name, what, any_home in (("any", "any of {} homes", 1), ("turn", "{} homes in turn", 0)):
        nops = {"any": any_home, "queue": 4096, "count": scale(100_000)}
        yield sixteenfold(f"scale-homes-{name}", f"Nops to {what}", "homes", nops, homes=16)
