"""Draws the answers in time against the offered load, with a panel for each kind of task."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from chart import WIDTH, line, opening, text
from model import Result, Spread
from rows.overload import DEADLINE_NS, IN_TIME, LOADS, MS, TASKS, Task

HEIGHT, TOP, BOTTOM = 440, 112, 362
LEFT, PANEL_WIDTH, PANEL_STEP = 70, 385, 450
MARGIN = 14  # between a panel's sides and its outermost points
HIGHEST = 1.1  # share of the capacity, at the top of a panel
CENTRED = 'text-anchor="middle"'

Curve = Mapping[float, Spread]  # for each load, the answers in time; both as shares of the capacity


@dataclass(frozen=True)
class Style:
    label: str
    colour: str
    width: float
    dashes: str = "none"


# The last three nearly coincide, so each is thinner or more broken than the one beneath it.
STYLES = {
    "ringpool": Style("ringpool, with shedding", "#2a7fb8", 3),
    "unshed": Style("ringpool, without", "#b4bcc4", 6),
    "pthread": Style("pthread pool", "#d9822b", 2.5, "9 5"),
    "libuv": Style("libuv", "#222", 1.5, "2 4"),
}


def curves_of(task: Task, results: Sequence[Result]) -> dict[str, Curve]:
    by_name = {result.row.name: result.samples for result in results}
    curves: dict[str, dict[float, Spread]] = {}
    for load in LOADS:
        samples = by_name.get(task.row_name(load), {})
        capacities = IN_TIME.values(samples.get("capacity", []))
        for name in STYLES:
            rates = IN_TIME.values(samples.get(name, []))
            if shares := [rate / capacity for rate, capacity in zip(rates, capacities)]:
                curves.setdefault(name, {})[load] = Spread.of(shares)
    return dict(curves)


def x_of(load: float, left: float) -> float:
    part = math.log(load / LOADS[0]) / math.log(LOADS[-1] / LOADS[0])
    return left + MARGIN + (PANEL_WIDTH - 2 * MARGIN) * part


def y_of(share: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * min(share / HIGHEST, 1)


def polyline(points: Sequence[tuple[float, float]], style: Style) -> str:
    places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{places}" fill="none" stroke="{style.colour}" '
        f'stroke-width="{style.width}" stroke-dasharray="{style.dashes}" stroke-linejoin="round"/>'
    )


def draw_axes(task: Task, left: float) -> Iterator[str]:
    middle = left + PANEL_WIDTH / 2
    yield text(middle, TOP - 10, f"Tasks that {task.title}", f'{CENTRED} font-weight="bold"')
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = y_of(share)
        yield line(left, y, left + PANEL_WIDTH, y, "#666" if share in (0, 1) else "#ddd")
        yield text(left - 6, y + 4, f"{share:.0%}", 'text-anchor="end" font-size="11"')
    for load in LOADS:
        x = x_of(load, left)
        yield line(x, TOP, x, BOTTOM + 4, "#666" if load == 1 else "#ddd")
        yield text(x, BOTTOM + 18, f"{load:g}×", f'{CENTRED} font-size="11"')
    yield text(middle, BOTTOM + 38, "Offered load, in multiples of the capacity", CENTRED)


def draw_curve(curve: Curve, style: Style, left: float) -> Iterator[str]:
    yield polyline([(x_of(load, left), y_of(each.median)) for load, each in curve.items()], style)
    for load, share in curve.items():
        x, y = x_of(load, left), y_of(share.median)
        yield line(x, y_of(share.low), x, y_of(share.high), style.colour)
        yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{style.width / 2 + 2}" fill="{style.colour}"/>'


def draw_legend(names: Sequence[str]) -> Iterator[str]:
    for index, name in enumerate(names):
        x = LEFT + index * (WIDTH - LEFT) / len(STYLES)
        yield polyline([(x, 70), (x + 36, 70)], STYLES[name])
        yield text(x + 44, 74, STYLES[name].label)


def draw(results: Sequence[Result], caption: str) -> str | None:
    """Returns nothing if the results have no point of the chart."""
    panels = [(task, curves) for task in TASKS if (curves := curves_of(task, results))]
    if not panels:
        return None
    parts = opening(
        HEIGHT,
        f"Requests answered within {DEADLINE_NS // MS} ms, against the offered load",
        "Each is timed from when it was due. Point: median. Upright line: range.",
        caption,
    )
    upright = f'{CENTRED} transform="rotate(-90)"'
    parts.append(text(-(TOP + BOTTOM) / 2, 22, "Answered in time, of the capacity", upright))
    parts += draw_legend([name for name in STYLES if any(name in each for _, each in panels)])
    for index, (task, curves) in enumerate(panels):
        left = LEFT + index * PANEL_STEP
        parts += draw_axes(task, left)
        for name in sorted(curves, key=lambda each: each == "ringpool"):  # ours on top
            parts += draw_curve(curves[name], STYLES[name], left)
    return "\n".join([*parts, "</svg>\n"])
