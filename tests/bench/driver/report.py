"""Results as text and as JSON."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from machine import CPUS
from model import CPU, P50, P99, PEAK, THROUGHPUT, Result, Spread, Target, Verdict
from stage import MIB, Size


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    return f"{CPUS} CPUs ({processor}), Linux {os.uname().release}"


def describe_run(size: Size) -> str:
    long = f", or {size.long_rounds} in long rows" if size.long_rounds != size.rounds else ""
    return f"{describe_machine()}; {size.name} size, rounds: {size.rounds}{long}"


def scaled(value: float | None, units: Sequence[str]) -> str:
    """Three digits, in the first of `units`, each a thousand times the last, that fits."""
    if value is None:
        return "-"
    power = 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value /= 1000
        power += 1
    return f"{value:.3g} {units[power]}".rstrip()


def duration(ns: float | None) -> str:
    return scaled(ns, ("ns", "µs", "ms", "s"))


def number(value: float | None) -> str:
    return scaled(value, ("", "k", "M", "G"))


def figure_text(target: Target, value: float) -> str:
    if target.kind == "ratio":
        return f"{value:.2f}×"
    if target.kind == "count":
        return number(value)
    if target.kind == "duration":
        return duration(value)
    return f"{'-' if value < 0 else '+'}{duration(round(abs(value)))}"


def bound_text(target: Target) -> str:
    if target.bound is None:
        return ""
    return f"{'≥' if target.metric.higher_is_better else '≤'} {figure_text(target, target.bound)}"


def comparison_text(verdict: Verdict) -> str:
    target = verdict.target
    subject = "" if target.subject == "ringpool" else f"{target.subject} "
    if verdict.peer is None:
        return f"{subject}{target.metric.name}"
    peer = f"best ({verdict.peer})" if len(target.peers) > 1 else verdict.peer
    return f"{subject}{target.metric.name} vs {peer}"


def table(lines: Sequence[Sequence[str]], alignment: str) -> str:
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, alignment, widths))
        .rstrip()
        for line in lines
    )


def stolen_text(shares: Sequence[float]) -> str:
    return f"{min(shares):.1%} to {max(shares):.1%}"


def outcome_text(result: Result, verdict: Verdict) -> str:
    if verdict.set_apart:
        rounds = f"{verdict.rounds} of {len(result.stolen)} rounds"
        return f"not judged: {rounds}, with {result.row.steal_limit:.0%} or more stolen"
    return {True: "met", False: "SHORT", None: ""}[verdict.met]


def row_text(result: Result) -> str:
    more, counts = result.row.durations, result.row.counts
    figures = ["CPU each", "p50", "p99", *(metric.name for metric in (*more, *counts))]
    lines = [["", f"{result.row.unit}/s", *figures, "peak MiB", "tuned to"]]
    for contestant in result.row.contestants:
        if contestant.name in result.dropped:
            continue
        samples, settings = result.samples[contestant.name], result.settings[contestant.name]
        lines.append(
            [
                f"  {contestant.name}",
                number(THROUGHPUT.median(samples)),
                *(duration(metric.median(samples)) for metric in (CPU, P50, P99, *more)),
                *(number(metric.median(samples)) for metric in counts),
                f"{Spread.of(PEAK.values(samples)).median / MIB:.1f}",
                " ".join(f"{name}={settings[name]}" for name in contestant.choices),
            ]
        )
    line = Spread.of(result.line_ns)
    crossing = f"; a cache line crosses in {line.low:.0f} to {line.high:.0f} ns"
    note = f" [{stolen_text(result.stolen)} stolen{crossing if line.high else ''}]"
    alignment = f"<>{'>' * len(figures)}><"
    dropped = "".join(f"  {name} failed: {reason}\n" for name, reason in result.dropped.items())
    return f"{result.row.name}: {result.row.title}{note}\n{table(lines, alignment)}\n{dropped}"


def summary_text(results: Sequence[Result], left_out: Mapping[str, str]) -> str:
    lines = [["row", "ringpool's", "median", "range", "stolen", "target", ""]]
    for result in results:
        for verdict in result.verdicts:
            target, figure = verdict.target, verdict.figure
            limit = result.row.steal_limit
            stolen = [share for share in result.stolen if (share >= limit) == verdict.set_apart]
            lines.append(
                [
                    result.row.name,
                    comparison_text(verdict),
                    figure_text(target, figure.median),
                    f"{figure_text(target, figure.low)} to {figure_text(target, figure.high)}",
                    stolen_text(stolen),
                    bound_text(target),
                    outcome_text(result, verdict),
                ]
            )
        for name, reason in result.dropped.items():
            lines.append([result.row.name, f"vs {name}", "-", "", "", "", f"{name}: {reason}"])
    lines += [[name, "", "-", "", "", "", f"left out: {why}"] for name, why in left_out.items()]
    return table(lines, "<<><<<<") if len(lines) > 1 else ""


def row_json(result: Result) -> dict[str, object]:
    metrics = (THROUGHPUT, CPU, P50, P99, PEAK, *result.row.durations, *result.row.counts)
    return {
        "name": result.row.name,
        "title": result.row.title,
        "unit": result.row.unit,
        "line_ns": result.line_ns,
        "stolen": result.stolen,
        "contestants": {
            name: {
                "settings": result.settings[name],
                "medians": {m.name: m.median(samples) for m in metrics},
                "samples": [asdict(sample) for sample in samples],
            }
            for name, samples in result.samples.items()
        },
        "dropped": result.dropped,
        "targets": [
            {
                "metric": verdict.target.metric.name,
                "kind": verdict.target.kind,
                "subject": verdict.target.subject,
                "peer": verdict.peer,
                **asdict(verdict.figure),
                "bound": verdict.target.bound,
                "met": verdict.met,
                "rounds": verdict.rounds,
                "set_apart": verdict.set_apart,
            }
            for verdict in result.verdicts
        ],
    }
