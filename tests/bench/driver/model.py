"""What a benchmark is made of: rows, their contestants and targets, and the figures of a run."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from stage import Host, Stage

Settings = Mapping[str, int]


@dataclass(frozen=True)
class Sample:
    """One run of one contestant, as its program reports it."""

    jobs: int
    elapsed_ns: float
    cpu_ns: float
    peak_bytes: int
    idle_bytes: int = 0
    p50_ns: float | None = None
    p99_ns: float | None = None
    max_ns: float | None = None  # of the jobs that were timed
    more: Mapping[str, int] = field(default_factory=dict)  # the workload's own figures


@dataclass(frozen=True)
class Metric:
    name: str
    of: Callable[[Sample], float | None]
    higher_is_better: bool = False

    def values(self, samples: Sequence[Sample]) -> list[float]:
        return [value for value in map(self.of, samples) if value is not None]

    def median(self, samples: Sequence[Sample]) -> float | None:
        values = self.values(samples)
        return statistics.median(values) if values else None

    def badness(self, samples: Sequence[Sample]) -> float:
        """A key that sorts the best first."""
        return statistics.median(self.values(samples)) * (-1 if self.higher_is_better else 1)


THROUGHPUT = Metric("throughput", lambda s: s.jobs * 1e9 / s.elapsed_ns, higher_is_better=True)
TIME = Metric("time per job", lambda s: s.elapsed_ns / s.jobs)
CPU = Metric("CPU per job", lambda s: s.cpu_ns / s.jobs)
P50 = Metric("p50", lambda s: s.p50_ns)
P99 = Metric("p99", lambda s: s.p99_ns)
PEAK = Metric("peak memory", lambda s: s.peak_bytes)
MEMORY = Metric("memory per job", lambda s: max(s.peak_bytes - s.idle_bytes, 1) / s.jobs)


@dataclass(frozen=True)
class Contestant:
    """`run` does the work once and checks it. Trial runs choose among the `choices`."""

    name: str
    run: Callable[[Stage, Settings], Sample]
    settings: Settings
    choices: Mapping[str, Sequence[int]] = field(default_factory=dict)
    may_fail: bool = False  # if it does, that is reported, and the row goes on without it

    def candidates(self, overrides: Settings) -> list[Settings]:
        options = {name: [value] for name, value in self.settings.items()}
        options |= {name: sorted(set(values)) for name, values in self.choices.items()}
        options |= {name: [value] for name, value in overrides.items() if name in options}
        return [dict(zip(options, values)) for values in itertools.product(*options.values())]


@dataclass(frozen=True)
class Target:
    """Compares a row's subject with the best of `peers`, round by round.

    The figure is subject / peer or, for an "excess", subject - peer in nanoseconds. `bound` is its
    least if the metric should be high, and otherwise its most. Without one it is only reported.

    A "duration" or a "count" has no peers, and its figure is the subject's own. A count must keep
    its bound in every round, and the others only in the median.
    """

    metric: Metric
    peers: Sequence[str]
    bound: float | None = None
    kind: Literal["ratio", "excess", "duration", "count"] = "ratio"
    subject: str = "ringpool"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    contestants: Sequence[Contestant]
    targets: Sequence[Target]
    unit: str = "jobs"
    tuned_for: Metric = THROUGHPUT
    once: bool = False  # for a slow row whose figure does not vary: no warm-up, and one round
    long: bool = False  # every run takes seconds: no warm-up, and fewer rounds
    steal_limit: float = math.inf  # a round with this share of its CPU time stolen is set apart
    host: Host = Host()
    durations: Sequence[Metric] = ()  # to show beside those that every row has
    counts: Sequence[Metric] = ()  # likewise, for plain numbers
    conditions: Callable[[Stage], AbstractContextManager[object]] = nullcontext  # around the race


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Verdict:
    """A target over some rounds. Those `set_apart` had too much stolen, and are not judged."""

    target: Target
    peer: str | None
    figure: Spread
    ratio: Spread | None
    met: bool | None
    rounds: int
    set_apart: bool


@dataclass(frozen=True)
class Result:
    """A row's outcome. Each contestant's samples, `line_ns` and `stolen` have an entry a round."""

    row: Row
    settings: Mapping[str, Settings]
    samples: Mapping[str, Sequence[Sample]]
    line_ns: Sequence[float]
    stolen: Sequence[float]
    verdicts: Sequence[Verdict]
    dropped: Mapping[str, str]  # the contestants that failed, and how. They have no samples.
