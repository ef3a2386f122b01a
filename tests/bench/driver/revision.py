"""Races the library against itself at another git revision.

Only the shared libraries are built at that revision. The programs stay the same, so both sides do
the same work. If the other revision does it wrong or does not end, the row says so and goes on.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from model import Row, Sample, Settings, Target
from stage import Failure, Stage, check

ROOT = Path(__file__).resolve().parents[3]
MESON_OPTIONS = ("-Ddefault_library=shared", "-Dtests=disabled", "-Dexamples=disabled")


def build_libraries(stage: Stage, revision: str) -> list[Path]:
    """Returns the folders that hold the revision's libraries. They are built once for a commit."""
    git = ["git", "-C", str(ROOT)]
    try:
        name = f"{revision}^{{commit}}"
        commit = check([*git, "rev-parse", "--quiet", "--verify", "--end-of-options", name]).strip()
    except Failure as error:
        raise Failure(f"git knows no revision {revision!r} in {ROOT}") from error

    folder = stage.build.absolute() / "against" / commit
    source, build, stamp = folder / "source", folder / "build", folder / "built"
    if not stamp.exists():
        print(f"\n== Building the library at {revision}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        source.mkdir(parents=True)
        check([*git, "archive", "--output", folder / "source.tar", commit])
        check(["tar", "--extract", "--file", folder / "source.tar", "--directory", source])
        # Today's programs ask for each call by the version that it has today.
        shutil.copy(ROOT / "src/symbols.map", source / "src")
        check(["meson", "setup", *MESON_OPTIONS, build, source])
        check(["ninja", "-C", build])
        stamp.touch()
    return sorted({library.parent for library in build.rglob("libringpool*.so")})


def require_loaded(stage: Stage, folders: Sequence[Path]) -> None:
    """A program with an RPATH, or another soname, would quietly race the present library twice."""
    with stage.libraries_from(folders):
        loaded = check([*stage.environment, "ldd", stage.program("ringpool")])
    if not any(f"=> {folder}{os.sep}libringpool.so" in loaded for folder in folders):
        raise Failure(f"the contestants do not load the other revision's library:\n{loaded}")


def with_revision(row: Row, name: str, folders: Sequence[Path]) -> Row:
    """Adds a twin of the row's ringpool, and compares the two by what the row first compares."""
    ours = next((each for each in row.contestants if each.name == "ringpool"), None)
    if ours is None:
        return row
    run_ours = ours.run

    def run(stage: Stage, chosen: Settings) -> Sample:
        with stage.libraries_from(folders):
            return run_ours(stage, chosen)

    others = [each for each in row.contestants if each is not ours]
    metric = next((target.metric for target in row.targets if target.peers), row.tuned_for)
    return replace(
        row,
        contestants=[ours, replace(ours, name=name, run=run, may_fail=True), *others],
        targets=[*row.targets, Target(metric, [name])],
    )


def against(stage: Stage, rows: Sequence[Row], revision: str) -> list[Row]:
    folders = build_libraries(stage, revision)
    require_loaded(stage, folders)
    return [with_revision(row, f"@{revision}", folders) for row in rows]
