"""Runs a row: tunes each contestant, interleaves them, and judges the targets."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress

from machine import Ticks
from model import Contestant, Result, Row, Sample, Settings, Spread, Target, Verdict
from stage import TINY, Failure, Stage


def show_progress(stage: Stage, text: str) -> None:
    """Replaces the terminal's last line, and lets the next output overwrite it."""
    if sys.stderr.isatty() and not stage.verbose:
        width = shutil.get_terminal_size().columns - 1
        print(f"\033[K{text[:width]}\r", end="", file=sys.stderr, flush=True)


def tune(stage: Stage, row: Row, contestant: Contestant, overrides: Settings) -> Settings:
    """Returns the best settings. The trials are not reused, or luck would count twice."""
    candidates = contestant.candidates(overrides)
    show_progress(stage, f"{row.name}: tuning {contestant.name}")
    if len(candidates) == 1:
        if not (row.once or row.long):
            contestant.run(stage, candidates[0])  # the first to touch memory pays for it
        return candidates[0]
    trials: list[list[Sample]] = [[] for _ in candidates]
    for _ in range(stage.size.trials):
        for settings, samples in zip(candidates, trials):
            samples.append(contestant.run(stage, settings))
    return min(zip(candidates, trials), key=lambda pair: row.tuned_for.badness(pair[1]))[0]


def judge(
    target: Target, samples: Mapping[str, Sequence[Sample]], in_earnest: bool, set_apart: bool
) -> Verdict:
    metric = target.metric
    values = metric.values(samples[target.subject])
    peer, ratio, figure = None, None, Spread.of(values)
    if target.peers:
        peer = min(target.peers, key=lambda name: metric.badness(samples[name]))
        pairs = list(zip(values, metric.values(samples[peer])))
        ratio = Spread.of([ours / theirs for ours, theirs in pairs])
        excess = Spread.of([ours - theirs for ours, theirs in pairs])
        figure = ratio if target.kind == "ratio" else excess

    worst = figure.low if metric.higher_is_better else figure.high
    judged = worst if target.kind == "count" else figure.median
    if target.bound is None or set_apart or not in_earnest:
        met = None
    elif metric.higher_is_better:
        met = judged >= target.bound
    else:
        met = judged <= target.bound
    return Verdict(target, peer, figure, ratio, met, len(values), set_apart)


def verdicts_of(
    row: Row, samples: Mapping[str, Sequence[Sample]], stolen: Sequence[float], in_earnest: bool
) -> Iterator[Verdict]:
    """Judges the rounds under the row's steal limit, and then reports the others."""
    for set_apart in (False, True):
        chosen = [(share >= row.steal_limit) == set_apart for share in stolen]
        part = {name: list(compress(each, chosen)) for name, each in samples.items()}
        for target in row.targets:
            if any(chosen) and {target.subject, *target.peers} <= samples.keys():
                yield judge(target, part, in_earnest, set_apart)


@contextmanager
def dropped_on_failure(contestant: Contestant, dropped: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if not contestant.may_fail:
            raise
        dropped[contestant.name] = failure.reason


def race(stage: Stage, row: Row, overrides: Settings) -> Result:
    settings: dict[str, Settings] = {}
    dropped: dict[str, str] = {}
    for each in row.contestants:
        with dropped_on_failure(each, dropped):
            settings[each.name] = tune(stage, row, each, overrides)

    samples: dict[str, list[Sample]] = {name: [] for name in settings}
    line_ns, stolen = [], []
    order = list(row.contestants)
    rounds = 1 if row.once else stage.size.long_rounds if row.long else stage.size.rounds
    for number in range(1, rounds + 1):
        line_ns.append(stage.probe()["line_ns"])
        started = Ticks.read(row.host.cpus)
        for each in order:
            if each.name in dropped:
                continue
            show_progress(stage, f"{row.name}: round {number} of {rounds}, {each.name}")
            with dropped_on_failure(each, dropped):
                samples[each.name].append(each.run(stage, settings[each.name]))
        stolen.append(Ticks.read(row.host.cpus).share_stolen_since(started))
        order.reverse()  # so that drift favours nobody
    show_progress(stage, "")

    samples = {name: taken for name, taken in samples.items() if name not in dropped}
    verdicts = list(verdicts_of(row, samples, stolen, in_earnest=stage.size.name != TINY.name))
    return Result(row, settings, samples, line_ns, stolen, verdicts, dropped)
