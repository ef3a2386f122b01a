"""Runs a row: tunes each contestant, interleaves them, and judges the targets."""

import shutil
import sys
from collections.abc import Mapping, Sequence

from model import Contestant, Result, Row, Sample, Settings, Spread, Target, Verdict
from stage import TINY, Stage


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
        if not row.once:
            contestant.run(stage, candidates[0])  # the first to touch memory pays for it
        return candidates[0]
    trials: list[list[Sample]] = [[] for _ in candidates]
    for _ in range(stage.size.trials):
        for settings, samples in zip(candidates, trials):
            samples.append(contestant.run(stage, settings))
    return min(zip(candidates, trials), key=lambda pair: row.tuned_for.badness(pair[1]))[0]


def judge(target: Target, samples: Mapping[str, Sequence[Sample]], in_earnest: bool) -> Verdict:
    metric = target.metric
    peer = min(target.peers, key=lambda name: metric.badness(samples[name]))
    pairs = list(zip(metric.values(samples[target.subject]), metric.values(samples[peer])))
    ratio = Spread.of([ours / theirs for ours, theirs in pairs])
    excess = Spread.of([ours - theirs for ours, theirs in pairs])
    figure = ratio if target.kind == "ratio" else excess
    if target.bound is None or not in_earnest:
        met = None
    elif metric.higher_is_better:
        met = figure.median >= target.bound
    else:
        met = figure.median <= target.bound
    return Verdict(target, peer, figure, ratio, met)


def race(stage: Stage, row: Row, overrides: Settings) -> Result:
    settings = {each.name: tune(stage, row, each, overrides) for each in row.contestants}
    samples: dict[str, list[Sample]] = {name: [] for name in settings}
    line_ns = []
    order = list(row.contestants)
    rounds = 1 if row.once else stage.size.rounds
    for number in range(1, rounds + 1):
        line_ns.append(stage.probe()["line_ns"])
        for each in order:
            show_progress(stage, f"{row.name}: round {number} of {rounds}, {each.name}")
            samples[each.name].append(each.run(stage, settings[each.name]))
        order.reverse()  # so that drift favours nobody
    show_progress(stage, "")

    verdicts = [
        judge(target, samples, in_earnest=stage.size.name != TINY.name)
        for target in row.targets
        if {target.subject, *target.peers} <= samples.keys()
    ]
    return Result(row, settings, samples, line_ns, verdicts)
