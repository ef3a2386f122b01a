"""Races ringpool against its peers.

Each contestant is first tuned by trial runs. Then they take turns, for several rounds, and each
comparison is the median of the ratios within a round. Latency runs from a job's submission to its
end, so where producers never pause it mostly shows the length of the queue. In the overload,
urgent and background rows it runs from when a request was due.

The exit status says whether everyone did the work, and never how fast. It ignores another
revision, and a row that this machine cannot run; the tables report both.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import chart
import overload_chart
import report
from model import Row
from race import race
from revision import against
from rows import all_rows
from stage import FULL, QUICK, TINY, Failure, LeftOut, Stage, UnbuiltStage

EXAMPLES = """examples:
  tests/bench/run --quick 'empty-*' chain
  tests/bench/run --against HEAD~1 --rounds 9 callback
  tests/bench/run overload --overload-svg overload.svg
  tests/bench/run empty-1x2 --only ringpool --rounds 1 --set queue=1024 --wrap 'perf record -g'
"""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def setting(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    return name, int(value)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog=EXAMPLES,
        allow_abbrev=False,  # the script that starts this looks for some options by name
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a name, its start, or a pattern; default: all")
    add("--list", action="store_true", help="show the rows and their contestants")
    size = partial(parser.add_mutually_exclusive_group().add_argument, action="store_const")
    size("--quick", dest="size", const=QUICK, help="a quarter of the work")
    size("--tiny", dest="size", const=TINY, help="only check that all runs, without Rust and Go")
    add("--rounds", type=positive, metavar="N", help="how many times each contestant runs")
    add("--against", metavar="REV", help="also race the library as it is at this git revision")
    add("--only", metavar="NAME,...", help="run only these contestants")
    add("--set", type=setting, action="append", metavar="NAME=N", help="fix count, queue, ...")
    add("--wrap", type=shlex.split, metavar="COMMAND", help="run contestants under this")
    add("--verbose", action="store_true", help="show each command; it also runs by itself")
    add("--dir", type=Path, help="keep the data files here; default: in the build, removed after")
    add("--json", action="store_true", help="print JSON; the tables go to standard error")
    add("--svg", type=Path, metavar="FILE", help="where the chart goes; default: in the build")
    add("--overload-svg", type=Path, metavar="FILE", help="likewise, for the overload rows' chart")
    add("--build", type=Path, help=argparse.SUPPRESS)
    parser.set_defaults(size=FULL, set=[], wrap=[])
    arguments = parser.parse_intermixed_args()
    if not (arguments.build or arguments.list):
        parser.error("nothing is built; start this with tests/bench/run")
    return arguments


def select(rows: Sequence[Row], arguments: argparse.Namespace) -> list[Row]:
    def matches(row: Row, pattern: str) -> bool:
        return fnmatch(row.name, pattern) or row.name.startswith(f"{pattern}-")

    for pattern in arguments.rows:
        if not any(matches(row, pattern) for row in rows):
            raise Failure(f"no row matches {pattern!r}; see --list")
    chosen = [row for row in rows if any(matches(row, each) for each in arguments.rows or ["*"])]

    everyone = [each for row in chosen for each in row.contestants]
    names = {each.name for each in everyone}
    wanted = set(arguments.only.split(",")) if arguments.only else names
    keys = {key for each in everyone for key in (*each.settings, *each.choices)}
    if unknown := (wanted - names) | (dict(arguments.set).keys() - keys):
        raise Failure(f"these rows have no contestant or setting {min(unknown)!r}")
    return [
        replace(row, contestants=contestants)
        for row in chosen
        if (contestants := [each for each in row.contestants if each.name in wanted])
    ]


def run(stage: Stage, rows: Sequence[Row], arguments: argparse.Namespace) -> bool:
    out = sys.stderr if arguments.json else sys.stdout
    description = report.describe_run(stage.size)
    print(description, end="\n\n", file=out, flush=True)

    results, failures, left_out = [], {}, {}
    for number, row in enumerate(rows, 1):
        try:
            with stage.on(row.host), row.conditions(stage):
                results.append(race(stage, row, dict(arguments.set)))
            print(f"[{number}/{len(rows)}] {report.row_text(results[-1])}", file=out, flush=True)
        except LeftOut as lack:
            left_out[row.name] = str(lack)
            print(f"[{number}/{len(rows)}] {row.name}: left out: {lack}\n", file=out, flush=True)
        except Failure as failure:
            failures[row.name] = str(failure)
            print(f"{row.name} failed: {failure}\n", file=sys.stderr)

    print(report.summary_text(results, left_out), file=out, flush=True)
    if arguments.json:
        rows_json = [report.row_json(result) for result in results]
        whole = {"run": description, "rows": rows_json, "failures": failures, "left_out": left_out}
        print(json.dumps(whole, indent=2))
    svg = arguments.svg or stage.build / "bench.svg"
    svg.write_text(chart.draw(results, description), encoding="utf-8")
    print(f"\nThe chart is in {svg}", file=sys.stderr)
    caption = f"{report.describe_machine()}; {stage.size.name} size"
    if curves := overload_chart.draw(results, caption):
        svg = arguments.overload_svg or stage.build / "overload.svg"
        svg.write_text(curves, encoding="utf-8")
        print(f"The chart of the overload rows is in {svg}", file=sys.stderr)
    if failures:
        print(f"Failed: {' '.join(failures)}", file=sys.stderr)
    return not failures


def list_rows(arguments: argparse.Namespace) -> None:
    rows = select(all_rows(UnbuiltStage(arguments.size)), arguments)
    lines = [[row.name, row.title, " ".join(c.name for c in row.contestants)] for row in rows]
    print(report.table(lines, "<<<"))


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        list_rows(arguments)
        return 0
    size = arguments.size
    if arguments.rounds:
        size = replace(size, rounds=arguments.rounds, long_rounds=arguments.rounds)
    with TemporaryDirectory(prefix="data.", dir=arguments.build) as temporary:
        directory = (arguments.dir or Path(temporary)).absolute()
        directory.mkdir(parents=True, exist_ok=True)
        stage = Stage(arguments.build, directory, size, arguments.verbose, arguments.wrap)
        rows = select(all_rows(stage), arguments)
        if arguments.against:
            rows = against(stage, rows, arguments.against)
        return 0 if run(stage, rows, arguments) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        sys.exit(f"tests/bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
