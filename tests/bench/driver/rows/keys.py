"""What a key costs: ringpool against the same jobs without one."""

from collections.abc import Iterator

from contestants import program
from model import TIME, Row, Settings, Target
from stage import Stage

MANY = 100_000
BOUND_NS = 100


def key_row(name: str, title: str, workload: str, settings: Settings, keys: int) -> Row:
    return Row(
        f"keys-{name}",
        title,
        [
            program("ringpool", f"ringpool {workload}", {**settings, "keys": keys}),
            program("without", f"ringpool {workload}", settings),
        ],
        [Target(TIME, ["without"], BOUND_NS, "excess")],
    )


def rows(stage: Stage) -> Iterator[Row]:
    for name, what, keys in (("many", f"{MANY:,} keys in turn", MANY), ("one", "one key", 1)):
        for workers in (1, 2):
            yield key_row(
                f"{name}-1x{workers}",
                f"Empty tasks with {what}, producers/workers 1/{workers}",
                "keys",
                {"workers": workers, "queue": 4096, "count": stage.size.scale(2_000_000)},
                keys,
            )

    count = stage.size.scale(MANY)
    title = f"{count:,} queued tasks, each with a key of its own"
    yield key_row("backlog", title, "key-backlog", {"workers": 2, "count": count}, count)
