"""Draws every comparison as a bar on a logarithmic scale, where right means that ringpool leads."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from model import Result, Spread, Verdict
from report import comparison_text, figure_text

WIDTH, TOP, STEP = 930, 76, 22
EVEN_X, DOUBLING = 620, 60  # where a ratio of 1 lies, and the length of a factor of 2
DOUBLINGS = range(-3, 5)
COLOURS = {True: "#2a7fb8", False: "#d9822b", None: "#9aa3ab"}


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: int = 1) -> str:
    return (
        f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-width="{width}"/>'
    )


def opening(height: int, title: str, explanation: str, caption: str) -> list[str]:
    """A chart has a background of its own, so that it is also legible on a dark page."""
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 24, title, 'font-size="16"'),
        text(12, 44, explanation),
        text(12, height - 12, caption, 'fill="#666"'),
    ]


def draw_verdict(name: str, verdict: Verdict, ratio: Spread, y: float) -> Iterator[str]:
    target = verdict.target

    def x_of(value: float) -> float:
        lead = math.log2(value) * (1 if target.metric.higher_is_better else -1)
        return EVEN_X + DOUBLING * min(max(lead, DOUBLINGS[0]), DOUBLINGS[-1])

    yield text(12, y + 4, name, 'font-weight="bold"')
    yield text(175, y + 4, comparison_text(verdict))
    yield line(EVEN_X, y, x_of(ratio.median), y, COLOURS[verdict.met], 14)
    yield line(x_of(ratio.low), y, x_of(ratio.high), y, "#222")
    if target.bound is not None and target.kind == "ratio":
        yield line(x_of(target.bound), y - 9, x_of(target.bound), y + 9, "#222", 2)
    yield text(WIDTH - 12, y + 4, figure_text(target, verdict.figure.median), 'text-anchor="end"')


def draw(results: Sequence[Result], caption: str) -> str:
    bars = [
        (result.row.name, verdict, verdict.ratio)
        for result in results
        for verdict in result.verdicts
        if verdict.ratio and verdict.target.subject == "ringpool" and not verdict.set_apart
    ]
    bottom = TOP + STEP * len(bars)
    parts = opening(
        bottom + 32,
        "ringpool against its peers: right is better",
        "Bar: median; orange if short of its target. Line: range. Tick: target.",
        caption,
    )
    for doubling in DOUBLINGS:
        x = EVEN_X + DOUBLING * doubling
        label = f"{2 ** abs(doubling)}× {'better' if doubling > 0 else 'worse'}"
        parts.append(line(x, TOP - 4, x, bottom, "#ddd" if doubling else "#666"))
        parts.append(
            text(x, TOP - 10, label if doubling else "even", 'text-anchor="middle" font-size="10"')
        )
    for index, (name, verdict, ratio) in enumerate(bars):
        parts += draw_verdict(name, verdict, ratio, TOP + STEP * (index + 0.5))
    return "\n".join([*parts, "</svg>\n"])
