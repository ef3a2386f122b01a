"""Plants each bug in a copy of the tree, and requires that a test fails."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from mutants import MUTANTS, Mutant

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build-mutants"
BUILD = COPY / "build"
SUITES = ["ringpool:core", "ringpool:stress"]  # the quicker one first


class Test(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]
    timeout: int


def mutated(mutant: Mutant) -> dict[str, str]:
    """The new text of each file that changes."""
    texts = {edit.path: (ROOT / edit.path).read_text(encoding="utf-8") for edit in mutant.edits}
    for path, right, wrong in mutant.edits:
        if texts[path].count(right) != 1:
            sys.exit(f"{mutant.name}: {path} must have {right!r} exactly once")
        texts[path] = texts[path].replace(right, wrong)
    return texts


def copy_tree() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
    options = ["-Dtests=enabled", "-Dexamples=disabled", "-Dspill=disabled"]
    options += ["-Doptimization=0", "-Ddebug=false"]  # the core is compiled again for each bug
    subprocess.run(["meson", "setup", *options, BUILD, COPY], check=True, stdout=subprocess.DEVNULL)


def list_tests() -> list[Test]:
    tests = json.loads((BUILD / "meson-info/intro-tests.json").read_bytes())
    return [
        Test(test["name"], test["cmd"], test["env"], test["timeout"])
        for suite in SUITES
        for test in tests
        if suite in test["suite"]
    ]


def failure_of(test: Test) -> str | None:
    """Builds a test and runs it up to its first failed case, since each hang takes seconds."""
    with_driver, _, program, *_ = test.command
    programs = [str(Path(with_driver).relative_to(BUILD)), program]
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *programs], check=True, capture_output=True)
    with subprocess.Popen(
        test.command,
        cwd=BUILD,
        env=os.environ | test.environment | {"CK_TAP_LOG_FILE_NAME": "-", "CK_VERBOSITY": "silent"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        errors="replace",
        start_new_session=True,  # Check passes SIGTERM on to its whole process group
    ) as process:
        limit = threading.Timer(test.timeout, process.terminate)
        limit.start()
        said = next((line for line in process.stdout or [] if line.startswith("not ok")), None)
        if said:
            process.terminate()
        status = process.wait()
        limit.cancel()
    if said:
        return f"{test.name}: {said.split(':', 2)[2].strip()}"
    return f"{test.name}: exit status {status}" if status else None


def first_failure(tests: list[Test]) -> str | None:
    return next(filter(None, map(failure_of, tests)), None)


def survives(mutant: Mutant, tests: list[Test]) -> bool:
    texts = mutated(mutant)
    for path, text in texts.items():
        (COPY / path).write_text(text, encoding="utf-8")
    failure = first_failure(sorted(tests, key=lambda test: test.name != mutant.suspect))
    for path in texts:
        shutil.copyfile(ROOT / path, COPY / path)
    print(f"{mutant.name}\n    {failure or 'SURVIVED'}", flush=True)
    return not failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/mutants/run", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only check that each still applies")
    parser.add_argument("--quick", action="store_true", help="run only the test that each names")
    parser.add_argument("names", nargs="*", help="the bugs to plant; by default, all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {mutant.name for mutant in MUTANTS}:
        parser.error(f"no such bug in mutants.py: {', '.join(sorted(unknown))}")

    chosen = [mutant for mutant in MUTANTS if mutant.name in arguments.names] or MUTANTS
    for mutant in chosen:
        mutated(mutant)
    if arguments.check:
        return 0
    copy_tree()
    tests = list_tests()

    def tests_for(*mutants: Mutant) -> list[Test]:
        suspects = {mutant.suspect for mutant in mutants}
        return [test for test in tests if test.name in suspects or not arguments.quick]

    if failure := first_failure(tests_for(*chosen)):
        sys.exit(f"a test fails with no bug planted: {failure}")
    survivors = sum(survives(mutant, tests_for(mutant)) for mutant in chosen)
    print(f"{len(chosen) - survivors} of {len(chosen)} bugs were caught")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
