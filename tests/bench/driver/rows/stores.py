"""Durable jobs of 104 bytes on a server, between processes, and beside many that are not due."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from contestants import program
from model import P99, THROUGHPUT, Row, Target
from stage import Stage
from stores import Store, mysql, redis, sqlite

KINDS = {"SQLite": sqlite, "Redis": redis, "MySQL": mysql}
MS = 1_000_000


def running(*stores: Store) -> Callable[[Stage], AbstractContextManager[None]]:
    @contextmanager
    def conditions(stage: Stage) -> Iterator[None]:
        with ExitStack() as stack:
            for store in stores:
                stack.enter_context(store.running(stage))
            yield

    return conditions


def mysql_row(stage: Stage) -> Row:
    store, scale = Store(mysql), stage.size.scale
    return Row(
        "spill-mysql",
        "Durable jobs stored, run and removed in MySQL, 4,096 submits outstanding",
        [
            program("ringpool", "stores flow", {"count": scale(40_000)}, store),
            program("commit-each", "mysql commit-each", {"count": scale(1000)}, store),
        ],
        [Target(THROUGHPUT, ["commit-each"], 10)],
        conditions=running(store),
    )


def consumers_row(stage: Stage, kind: str) -> Row:
    store = Store(KINDS[kind])
    work = {"count": stage.size.scale(1000), "workers": 4, "block_ms": 20}
    return Row(
        f"spill-consumers-{kind.lower()}",
        f"Jobs that block for 20 ms, on four {kind} consumers of 4 workers each, against one",
        [
            program(name, "stores consumers", work | {"consumers": consumers}, store)
            for name, consumers in (("ringpool", 4), ("one", 1))
        ],
        [Target(THROUGHPUT, ["one"], 3.5)],
        long=True,
        conditions=running(store),
    )


def pickup_row(stage: Stage, kind: str, bound_ms: int) -> Row:
    store = Store(KINDS[kind])
    return Row(
        f"spill-pickup-{kind.lower()}",
        f"From a submit to the start in another process that is idle, on {kind}",
        [program("ringpool", "stores pickup", {"count": stage.size.scale(200)}, store)],
        [Target(P99, [], bound_ms * MS, "duration")],
        tuned_for=P99,
        long=True,
        conditions=running(store),
    )


def parked_row(stage: Stage, kind: str) -> Row:
    parked = stage.size.scale(1_000_000)
    stores = {"ringpool": Store(KINDS[kind], parked), "none": Store(KINDS[kind])}
    return Row(
        f"spill-parked-{kind.lower()}",
        f"Due jobs beside {parked:,} that are delayed or set aside, against none, on {kind}",
        [
            program(name, "stores flow", {"count": stage.size.scale(30_000)}, store)
            for name, store in stores.items()
        ],
        [Target(THROUGHPUT, ["none"], 0.8)],
        conditions=running(*stores.values()),
    )


def rows(stage: Stage) -> Iterator[Row]:
    yield mysql_row(stage)
    for kind in ("Redis", "MySQL"):
        yield consumers_row(stage, kind)
    for kind, bound_ms in (("SQLite", 100), ("Redis", 20), ("MySQL", 100)):
        yield pickup_row(stage, kind, bound_ms)
    for kind in KINDS:
        yield parked_row(stage, kind)
