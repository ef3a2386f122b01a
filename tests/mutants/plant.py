"""Plants each bug in a copy of the tree, and requires that a test fails."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from mutants import MUTANTS, Mutant

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build-mutants"
BUILD = COPY / "build"
PROGRAMS = [
    "tests/core-tests",
    "tests/stress/stress",
    "tests/stress/stress-perturbed",
    "tests/stress/windows",
]


def mutated(mutant: Mutant) -> str:
    text = (ROOT / mutant.path).read_text(encoding="utf-8")
    if text.count(mutant.right) != 1:
        sys.exit(f"{mutant.name}: {mutant.path} must have {mutant.right!r} exactly once")
    return text.replace(mutant.right, mutant.wrong)


def copy_tree() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
    options = ["-Dtests=enabled", "-Dexamples=disabled", "-Dspill=disabled", "-Ddebug=false"]
    subprocess.run(["meson", "setup", *options, BUILD, COPY], check=True, stdout=subprocess.DEVNULL)


def first_failure() -> str | None:
    """Builds the copy and runs its tests, the quicker suite first."""
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *PROGRAMS], check=True, capture_output=True)
    for suite in ("core", "stress"):
        command = ["meson", "test", "--no-rebuild", "--maxfail=1", f"--suite={suite}"]
        subprocess.run(command, cwd=BUILD, check=False, capture_output=True)
        for line in (BUILD / "meson-logs/testlog.json").read_bytes().splitlines():
            test = json.loads(line)
            if test["result"] in ("FAIL", "TIMEOUT"):
                said = [text for text in test["stdout"].splitlines() if ":F:" in text or ":E:" in text]
                return f"{test['name']}: {said[0].split(':', 4)[4] if said else test['result']}"
    return None


def survives(mutant: Mutant) -> bool:
    (COPY / mutant.path).write_text(mutated(mutant), encoding="utf-8")
    failure = first_failure()
    shutil.copyfile(ROOT / mutant.path, COPY / mutant.path)
    print(f"{mutant.name}\n    {failure or 'SURVIVED'}", flush=True)
    return not failure


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/mutants/run", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only check that each still applies")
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
    if failure := first_failure():
        sys.exit(f"a test fails with no bug planted: {failure}")
    survivors = sum(survives(mutant) for mutant in chosen)
    print(f"{len(chosen) - survivors} of {len(chosen)} bugs were caught")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
