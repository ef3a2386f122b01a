"""More requests than a pool can serve, offered open loop. harness/load.h has the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contestants import program
from machine import ALLOWED_CPUS
from model import P50, P99, Contestant, Metric, Row, Sample, Settings, Target
from stage import FULL, QUICK, TINY, Host, Stage

MS = 1_000_000
DEADLINE_NS = 50 * MS
QUEUE = 4096  # ringpool's default

# On many more CPUs, one generator could not offer ten times the capacity.
HOST = Host(ALLOWED_CPUS[:2])

# Shedding takes 100 ms to begin. That is a small part of a full run, and a tiny one gets there.
RUN_MS = {FULL.name: 2500, QUICK.name: 1500, TINY.name: 130}
CAPACITY_MS = 1000

# As multiples of the capacity. Those that have no target are run once, for the chart.
LOADS = (0.5, 0.8, 1, 1.5, 2, 4, 10)
BELOW_CAPACITY, OVERLOADS = 0.8, (2, 10)

CHECK_EVERY = 47  # a prime, so that the checks do not keep step with the workers


def per_second(count: float, sample: Sample) -> float:
    return count * 1e9 / sample.more["span_ns"]


def counted(name: str) -> Metric:
    return Metric(name.replace("_", " "), lambda s: s.more[name])


# At least one, since it is divided by.
IN_TIME = Metric(
    "in time/s", lambda s: per_second(max(s.more["in_time"], 1), s), higher_is_better=True
)
FATES = (counted("late"), counted("shed"), counted("refused"))
TURNED_AWAY = Metric("shed or refused", lambda s: s.more["shed"] + s.more["refused"])
CHORES = Metric("chores/s", lambda s: per_second(s.more["chores"], s))
WAIT = Metric("p99 wait", lambda s: s.more["wait_p99_ns"])
LAG = Metric("p99 lag", lambda s: s.more["lag_p99_ns"])  # the generator's part of that wait


@dataclass(frozen=True)
class Task:
    """What a request does, and how many workers every contestant has for it."""

    name: str
    workers: int
    compute_ms: int = 0
    block_ms: int = 0

    @property
    def ms(self) -> int:
        return self.compute_ms + self.block_ms

    @property
    def title(self) -> str:
        return f"{self.name} for {self.ms} ms, on {self.workers} workers"

    def row_name(self, load: float) -> str:
        return f"overload-{self.name}-{load:g}x"

    def settings(self, stage: Stage) -> dict[str, int]:
        return {
            "workers": self.workers,
            "spins": round(self.compute_ms * 1000 * stage.spins_per_us),
            "block_ns": self.block_ms * MS,
        }


TASKS = (Task("compute", workers=2, compute_ms=1), Task("block", workers=8, block_ms=5))


class Capacity:
    """The most that the workers can serve: the rate of a pthread pool that always has a backlog.

    It runs in each round like any contestant. Its latest figure sets the others' load, since a
    machine's speed drifts.
    """

    def __init__(self, stage: Stage, task: Task) -> None:
        turns = max(stage.size.scale(CAPACITY_MS) // task.ms, 4)
        self.settings = task.settings(stage) | {"count": turns * task.workers}
        self.latest: Sample | None = None

    def contestant(self) -> Contestant:
        return Contestant("capacity", self.measure, self.settings)

    def measure(self, stage: Stage, chosen: Settings) -> Sample:
        self.latest = program("capacity", "pthread load", chosen).run(stage, chosen)
        return self.latest

    def rate(self, stage: Stage) -> float:
        sample = self.latest or self.measure(stage, self.settings)
        return per_second(sample.jobs, sample)


def offered(
    name: str, command: str, settings: Settings, capacity: Capacity, load: float
) -> Contestant:
    """A program that gets `load` times the capacity, for as long as the setting `ms` says."""

    def run(stage: Stage, chosen: Settings) -> Sample:
        arguments = dict(chosen)
        rate = load * capacity.rate(stage)
        if every := chosen.get("check_every"):
            rate *= every / (every - 1)  # the checks come on top of the load
        arguments["interval_ns"] = round(1e9 / rate)
        arguments["count"] = max(round(rate * arguments.pop("ms") / 1000), 1)
        return program(name, command, arguments).run(stage, arguments)

    return Contestant(name, run, settings)


def server_settings(stage: Stage, task: Task) -> dict[str, int]:
    return task.settings(stage) | {"deadline_ns": DEADLINE_NS, "ms": RUN_MS[stage.size.name]}


def load_targets(load: float) -> Sequence[Target]:
    if load == BELOW_CAPACITY:
        return [Target(TURNED_AWAY, [], 0, "count")]
    if load not in OVERLOADS:
        return []
    return [
        Target(IN_TIME, ["capacity"], 0.9),
        *(Target(IN_TIME, ["capacity"], subject=name) for name in ("unshed", "pthread", "libuv")),
    ]


def load_row(stage: Stage, task: Task, load: float) -> Row:
    capacity, settings = Capacity(stage, task), server_settings(stage, task)
    if stage.size.name == TINY.name and load not in OVERLOADS:
        settings["ms"] = 20  # it is enough that the other rows get as far as shedding
    ours = settings | {"queue": QUEUE, "grow": 0}
    targets = load_targets(load)
    return Row(
        task.row_name(load),
        f"{load:g}× the capacity for tasks that {task.title}, due within {DEADLINE_NS // MS} ms",
        [
            capacity.contestant(),
            offered("ringpool", "overload load", ours | {"shed": 1}, capacity, load),
            offered("unshed", "overload load", ours, capacity, load),
            offered("pthread", "pthread load", settings | {"queue": QUEUE}, capacity, load),
            offered("libuv", "libuv load", settings, capacity, load),
        ],
        targets,
        unit="requests",
        tuned_for=IN_TIME,
        once=not targets,
        long=True,
        host=HOST,
        counts=[IN_TIME, *FATES],
    )


def urgent_row(stage: Stage, task: Task) -> Row:
    capacity, load = Capacity(stage, task), max(OVERLOADS)
    settings = server_settings(stage, task)
    settings |= {"queue": QUEUE, "grow": 0, "shed": 1, "check_every": CHECK_EVERY}
    return Row(
        f"urgent-{task.name}",
        f"Urgent health checks, at {load}× the capacity for tasks that {task.title}",
        [
            capacity.contestant(),
            offered("ringpool", "overload load", settings | {"urgent": 1}, capacity, load),
            offered("unflagged", "overload load", settings, capacity, load),
        ],
        [Target(TURNED_AWAY, [], 0, "count"), Target(WAIT, [], (task.ms + 2) * MS, "duration")],
        unit="requests",
        tuned_for=WAIT,
        long=True,
        host=HOST,
        durations=[WAIT, LAG],
        counts=[counted("in_time"), *FATES],
    )


def background_row(stage: Stage) -> Row:
    """Nothing is shed and there is no deadline, so the percentiles leave out no slow request."""
    requests = {
        "workers": 2,
        "grow": 0,
        "spins": round(100 * stage.spins_per_us),
        "interval_ns": MS,
        "count": RUN_MS[stage.size.name],
    }
    loaded = requests | {"chores": 32, "chore_spins": round(5000 * stage.spins_per_us)}
    return Row(
        "background",
        "1,000 tasks of 100 µs a second, beside an endless background load of 5 ms chores",
        [
            program("ringpool", "overload load", loaded | {"background": 1}),
            program("quiet", "overload load", requests),
            program("unflagged", "overload load", loaded),
        ],
        [
            Target(P99, ["quiet"], 2),
            Target(P50, ["quiet"]),
            Target(P99, ["quiet"], subject="unflagged"),
        ],
        unit="requests",
        host=HOST,
        durations=[LAG],
        counts=[CHORES, counted("refused")],
    )


def rows(stage: Stage) -> Iterator[Row]:
    for task in TASKS:
        for load in LOADS:
            yield load_row(stage, task, load)
    for task in TASKS:
        yield urgent_row(stage, task)
    yield background_row(stage)
