"""The ways to run a contestant: one of our programs, a copier, or fio."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from model import Contestant, Sample, Settings
from stage import BLOCK, Command, Failure, Stage, check
from stores import Store


def program(
    name: str,
    command: str,
    settings: Settings,
    works_on: Callable[[Stage], Path] | Store | None = None,
    **choices: Sequence[int],
) -> Contestant:
    """A program in contestants/. `command` is its name and its workload: "bare chain"."""
    executable, workload = command.split()

    def run(stage: Stage, chosen: Settings) -> Sample:
        arguments = [f"{key}={value}" for key, value in chosen.items()]
        if isinstance(works_on, Store):
            arguments.append(f"store={works_on.address}")
        elif works_on:
            arguments.append(f"file={works_on(stage)}")
        sample = Sample(**stage.figures([stage.program(executable), workload, *arguments]))
        if sample.jobs != chosen["count"]:
            raise Failure(f"{name} did {sample.jobs} jobs of {chosen['count']}")
        return sample

    return Contestant(name, run, settings, choices)


def metadata(top: Path) -> dict[Path, tuple[object, ...]]:
    """What cp -a preserves, but for the time of access, which each copy moves on."""
    found: dict[Path, tuple[object, ...]] = {}
    first_names: dict[int, Path] = {}
    for path in sorted([top, *top.rglob("*")]):
        name, info = path.relative_to(top), path.lstat()
        keys = os.listxattr(path, follow_symlinks=False)
        xattrs = {key: os.getxattr(path, key, follow_symlinks=False) for key in keys}
        first_name = first_names.setdefault(info.st_ino, name)
        found[name] = (info.st_mode, info.st_uid, info.st_gid, info.st_mtime_ns, xattrs, first_name)
    return found


def copier(name: str, command: Command, source: Callable[[Stage], Path], count: int) -> Contestant:
    """A program with the arguments of cp. Every copy is compared with its source."""

    def run(stage: Stage, _: Settings) -> Sample:
        original, copy = source(stage), stage.directory / f"copy-{os.getpid()}"
        try:
            figures = stage.figures([stage.program("time"), *command, original, copy])
            check(["diff", "--recursive", "--brief", "--no-dereference", original, copy])
            if "-a" in command and metadata(copy) != metadata(original):
                raise Failure(f"{name} did not preserve the metadata")
        finally:
            check(["rm", "-rf", copy])
        return Sample(jobs=count, **figures)

    return Contestant(name, run, {})


def fio(settings: Settings, **choices: Sequence[int]) -> Contestant:
    """Random reads on one ring, set up like the bare loop. fio times them, without its start-up."""

    def run(stage: Stage, chosen: Settings) -> Sample:
        output = stage.directory / "fio.json"
        options = {
            "name": "reads",
            "filename": str(stage.file).replace(":", r"\:"),
            "ioengine": "io_uring",
            "rw": "randread",
            "bs": BLOCK,
            "direct": chosen["direct"],
            "io_size": chosen["count"] * BLOCK,
            "iodepth": chosen["depth"],
            "iodepth_batch_submit": chosen["batch"],
            "iodepth_batch_complete_max": chosen["depth"],
            "fixedbufs": 1,
            "registerfiles": 1,
            "invalidate": 0,
            "output-format": "json",
            "output": output,
        }
        arguments = [f"--{key}={value}" for key, value in options.items()]
        command = ["fio", "--readonly", "--thread", "--norandommap", *arguments]
        peak_bytes = stage.figures([stage.program("time"), *command])["peak_bytes"]
        job = json.loads(output.read_text())["jobs"][0]
        reads = job["read"]
        if job["error"] or reads["total_ios"] < chosen["count"]:
            raise Failure(f"fio did {reads['total_ios']} reads of {chosen['count']}")
        elapsed_ns = reads["total_ios"] * 1e9 / reads["iops"]
        return Sample(
            jobs=reads["total_ios"],
            elapsed_ns=elapsed_ns,
            cpu_ns=elapsed_ns * (job["usr_cpu"] + job["sys_cpu"]) / 100,
            peak_bytes=peak_bytes,
            p50_ns=reads["clat_ns"]["percentile"]["50.000000"],
            p99_ns=reads["clat_ns"]["percentile"]["99.000000"],
        )

    return Contestant("fio", run, settings, choices)
