"""Reading and copying files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from contestants import copier, fio, program
from machine import CPUS
from model import CPU, P99, THROUGHPUT, Contestant, Row, Settings, Target
from mounts import on_overlay, on_tmpfs, overlay_file, tmpfs_file
from stage import Stage

THREADS = (1, min(CPUS, 4))  # for those whose threads do not wait for each read
BATCHES = (1, 16, 64)


def block_file(stage: Stage) -> Path:
    return stage.file


def reader(name: str, command: str, settings: Settings, **choices: Sequence[int]) -> Contestant:
    return program(name, command, settings, block_file, **choices)


def read_rows(stage: Stage) -> Iterator[Row]:
    direct = {"direct": 1, "depth": 64, "count": stage.size.scale(32_000)}
    yield Row(
        "direct-reads",
        "O_DIRECT 4 KiB random reads, 64 in flight",
        [
            reader("ringpool", "ringpool reads", direct, workers=THREADS),
            reader("ring", "bare reads", direct, workers=THREADS, batch=BATCHES),
            fio(direct, batch=(1, 16)),
            reader("pthread-64", "pthread reads", direct | {"workers": 64}),
            reader("pthread-few", "pthread reads", direct, workers=(16, 32)),
        ],
        [
            Target(THROUGHPUT, ["ring"], 0.97),
            Target(THROUGHPUT, ["pthread-64"], 1),
            Target(THROUGHPUT, ["pthread-64", "pthread-few"], 1.3),
            Target(CPU, ["pthread-64", "pthread-few"], 0.5),
            Target(THROUGHPUT, ["fio"], subject="ring"),
        ],
        unit="reads",
    )

    cached = {"depth": 64, "count": stage.size.scale(200_000)}
    yield Row(
        "cached-reads",
        "Cached 4 KiB random reads",
        [
            reader("ringpool", "ringpool reads", cached, workers=THREADS),
            reader("ring", "bare reads", cached | {"batch": 64}, workers=THREADS),
            reader("pread", "bare pread", cached, workers=THREADS),
            reader("pthread", "pthread reads", cached, workers=THREADS),
        ],
        [Target(THROUGHPUT, ["pread"])],
        unit="reads",
    )

    single = {"workers": 64, "depth": 1, "count": stage.size.scale(8000)}
    yield Row(
        "blocked-io",
        "One read at a time, with all 64 task workers blocked",
        [
            reader("ringpool", "ringpool read-latency", single | {"blocked": 1}),
            reader("quiet", "ringpool read-latency", single),
        ],
        [Target(P99, ["quiet"], 1.5)],
        unit="reads",
    )


def file_system_rows(stage: Stage) -> Iterator[Row]:
    """These two cannot read without blocking, so a ring hands even cached reads to a thread."""
    cached = {"depth": 64, "count": stage.size.scale(200_000)}
    for name, kind, file, conditions in (
        ("tmpfs", "tmpfs", tmpfs_file, on_tmpfs),
        ("overlay", "overlayfs", overlay_file, on_overlay),
    ):
        yield Row(
            f"{name}-reads",
            f"Cached 4 KiB random reads on {kind}, 64 in flight",
            [
                program("ringpool", "ringpool reads", cached, file, workers=THREADS),
                program("ring", "bare reads", cached | {"batch": 64}, file, workers=THREADS),
                program("pread", "bare pread", cached, file, workers=THREADS),
            ],
            [
                Target(THROUGHPUT, ["pread"], 0.7),
                Target(THROUGHPUT, ["ring"]),
                Target(THROUGHPUT, ["pread"], subject="ring"),
            ],
            unit="reads",
            conditions=conditions,
        )


def copy_rows(stage: Stage) -> Iterator[Row]:
    ours = stage.build / "examples" / "ringpool-cp"
    mib, files = stage.size.file_mib, stage.size.tree_files
    yield Row(
        "copy-file",
        f"Copying a cached {mib:,} MiB file",
        [copier("ringpool", [ours], block_file, mib), copier("cp", ["cp"], block_file, mib)],
        [Target(THROUGHPUT, ["cp"], 1.3)],
        unit="MiB",
    )

    def tree_row(row: str, title: str, option: str, source: Callable[[Stage], Path]) -> Row:
        contestants = [
            copier(name, [command, option], source, files)
            for name, command in (("ringpool", str(ours)), ("cp", "cp"))
        ]
        return Row(row, title, contestants, [Target(THROUGHPUT, ["cp"], 1.2)], unit="files")

    title = f"Copying a tree of {files:,} small files"
    yield tree_row("copy-tree", title, "-r", lambda stage: stage.tree)
    title = f"Copying {files:,} small files with -a: times, modes, links and attributes"
    yield tree_row("copy-archive", title, "-a", lambda stage: stage.archive)


def rows(stage: Stage) -> Iterator[Row]:
    yield from read_rows(stage)
    yield from file_system_rows(stage)
    yield from copy_rows(stage)
