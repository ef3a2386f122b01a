"""Where contestants run: the build, the size of the run, and the files that they work on."""

import errno
import json
import os
import random
import shlex
import signal
import subprocess
import sys
from array import array
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from machine import ALLOWED_CPUS

BLOCK = 4096
MIB = 1 << 20
HANG_SECONDS = 120

Command = Sequence[str | Path]


class Failure(Exception):
    """A contestant did not do the work."""

    def __init__(self, reason: str, command: str = "") -> None:
        super().__init__(f"{command}: {reason}" if command else reason)
        self.reason = reason


class LeftOut(Exception):
    """This machine lacks something that a row needs."""


@dataclass(frozen=True)
class Size:
    name: str
    divisor: int
    rounds: int
    long_rounds: int  # for the rows in which every run takes seconds
    trials: int  # of each candidate, when tuning

    def scale(self, full: int) -> int:
        return max(full // self.divisor, 1)

    @property
    def file_mib(self) -> int:
        return self.scale(1024)

    @property
    def tree_files(self) -> int:
        return self.scale(20_000)


FULL = Size("full", divisor=1, rounds=5, long_rounds=3, trials=2)
QUICK = Size("quick", divisor=4, rounds=3, long_rounds=1, trials=1)
TINY = Size("tiny", divisor=200, rounds=1, long_rounds=1, trials=1)


@dataclass(frozen=True)
class Host:
    """The CPUs that a contestant may use, and whether two busy processes share them."""

    cpus: Sequence[int] = ALLOWED_CPUS
    busy: bool = False


def check(command: Command, seconds: int = HANG_SECONDS) -> str:
    """Returns a command's output. What it has to say goes straight to standard error."""
    text = shlex.join(map(str, command))
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0)
    except OSError as error:
        raise Failure(str(error.strerror), text) from error
    with process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired as error:
            raise Failure(f"did not end within {seconds} s", text) from error
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        raise Failure(f"ended with status {process.returncode}", text)
    return output.decode(errors="replace")


@dataclass
class Stage:
    build: Path
    directory: Path
    size: Size
    verbose: bool
    wrapper: Sequence[str]
    environment: Sequence[str] = ()  # a command that sets a contestant's variables, and runs it
    host: Host = Host()
    hang_seconds: int = HANG_SECONDS
    namespace: Command = ()  # a command that makes a contestant's own mounts, and runs it

    def program(self, name: str) -> Path:
        return self.build / "tests" / "bench" / f"bench-{name}"

    def available(self, *peers: str) -> list[str]:
        """Those of the peers in Rust and Go that take part. A tiny run does not build them."""
        return [peer for peer in peers if self.size.name != TINY.name and self.is_built(peer)]

    def is_built(self, name: str) -> bool:
        return self.program(name).exists()

    @contextmanager
    def on(self, host: Host) -> Iterator[None]:
        """Within the block, contestants' programs run on this host."""
        self.host = host
        try:
            yield
        finally:
            self.host = Host()

    @contextmanager
    def variable(self, name: str, value: str) -> Iterator[None]:
        """Within the block, contestants have this in their environment."""
        before = self.environment
        self.environment = [*before, "env", f"{name}={value}"]
        try:
            yield
        finally:
            self.environment = before

    def libraries_from(self, folders: Sequence[Path]) -> AbstractContextManager[None]:
        """Within the block, contestants take shared libraries from these folders first."""
        return self.variable("LD_LIBRARY_PATH", os.pathsep.join(map(str, folders)))

    @contextmanager
    def limited_to(self, seconds: int) -> Iterator[None]:
        """Within the block, a program is killed this soon, unless a wrapper may be slowing it."""
        self.hang_seconds = HANG_SECONDS if self.wrapper else seconds
        try:
            yield
        finally:
            self.hang_seconds = HANG_SECONDS

    @contextmanager
    def inside(self, namespace: Command) -> Iterator[None]:
        """Within the block, this command starts contestants' programs."""
        self.namespace = namespace
        try:
            yield
        finally:
            self.namespace = ()

    def figures(self, command: Command) -> dict[str, Any]:
        """Runs a contestant's program, and returns the JSON on its last line."""
        command = [*self.environment, *command]
        if self.host.busy:
            command = [self.program("busy"), *command]
        if self.host.cpus != ALLOWED_CPUS:
            command = ["taskset", "--cpu-list", ",".join(map(str, self.host.cpus)), *command]
        if self.verbose:
            print(shlex.join(map(str, [*self.namespace, *command])), file=sys.stderr)
        output = check([*self.namespace, *self.wrapper, *command], self.hang_seconds)
        return dict(json.loads(output.splitlines()[-1]))

    def probe(self) -> dict[str, float]:
        return dict(json.loads(check([self.program("probe")])))

    @cached_property
    def spins_per_us(self) -> float:
        return 1000 / self.probe()["spin_ns"]

    @cached_property
    def file(self) -> Path:
        """A file, on disk and in the cache, whose blocks each start with their number."""
        path = self.directory / "blocks"
        chunk = array("Q", random.Random(1).randbytes(MIB))
        blocks = MIB // BLOCK
        with path.open("wb") as file:
            for first in range(0, self.size.file_mib * blocks, blocks):
                chunk[:: BLOCK // chunk.itemsize] = array("Q", range(first, first + blocks))
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        return path

    def small_files(self, name: str) -> Path:
        """Files of up to 8 KiB, a hundred to a directory."""
        root = self.directory / f"{name}-{self.size.tree_files}"
        check(["rm", "-rf", root])
        generator = random.Random(1)
        for number in range(self.size.tree_files):
            path = root / str(number // 1000) / str(number // 100) / f"file-{number}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(generator.randbytes(generator.randint(1, 8192)))
        return root

    @cached_property
    def tree(self) -> Path:
        root = self.small_files("tree")
        check(["sync", "--file-system", root])
        return root

    @cached_property
    def archive(self) -> Path:
        """Such a tree with more to preserve. Of 50 files, one has a hard link, one a symbolic
        link, one an extended attribute, and five a mode that the umask would change."""
        root = self.small_files("archive")
        files = sorted(root.rglob("file-*"))
        for path in files[::50]:
            path.with_suffix(".hard").hardlink_to(path)
        for path in files[1::50]:
            path.with_suffix(".soft").symlink_to(path.name)
        for path in files[2::50]:
            try:
                os.setxattr(path, "user.origin", path.name.encode())
            except OSError as error:
                if error.errno != errno.ENOTSUP:
                    raise
                raise LeftOut(f"{root} takes no extended attributes") from error
        for path in files[3::10]:
            path.chmod(0o775)
        check(["sync", "--file-system", root])
        return root


class UnbuiltStage(Stage):
    """Enough of a stage to name the rows, before any program exists."""

    def __init__(self, size: Size) -> None:
        super().__init__(Path(), Path(), size, verbose=False, wrapper=())

    def is_built(self, name: str) -> bool:
        return True

    def probe(self) -> dict[str, float]:
        return {"spin_ns": 1, "line_ns": 0}
