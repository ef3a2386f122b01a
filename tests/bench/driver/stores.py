"""Stores for durable jobs, each new and on a server of its own that syncs every commit."""

import json
import os
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from servers import HOST, child, reserved_port
from stage import HANG_SECONDS, Command, Failure, LeftOut, Stage, check

SUPPORT = Path(__file__).resolve().parents[2] / "support"

# A rewrite of the log in the background would slow whichever round it met.
REDIS_OPTIONS = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
REDIS_OPTIONS += ["--auto-aof-rewrite-percentage", "0"]

# The sizes are MariaDB's defaults, in place of the tests' small ones.
MYSQL_OPTIONS = ["--innodb-flush-log-at-trx-commit=1", "--innodb-buffer-pool-size=128M"]
MYSQL_OPTIONS += ["--innodb-log-file-size=96M", "--innodb-autoextend-increment=64"]


def answers(port: int, question: bytes) -> bool:
    """A server may listen for some time before it serves."""
    with suppress(ConnectionError), socket.create_connection((HOST, port), HANG_SECONDS) as server:
        server.sendall(question)
        return bool(server.recv(1))
    return False


@contextmanager
def serve(stage: Stage, name: str, command: Command, port: int, question: bytes) -> Iterator[None]:
    """The server shares all the CPUs with the contestants."""
    folders = [stage.build / name / "usr" / folder for folder in ("bin", "sbin")]
    program = {"redis": "redis-server", "mariadb": "mariadbd"}[name]
    if not shutil.which(program, path=os.pathsep.join(map(str, [*folders, *os.get_exec_path()]))):
        raise LeftOut(f"there is no {program}")
    with child(stage, ["env", "--chdir", stage.build, *command], *stage.host.cpus) as process:
        deadline = time.monotonic() + HANG_SECONDS
        while not answers(port, question):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{program} did not start")
            time.sleep(0.005)
        yield


@contextmanager
def sqlite(_: Stage, folder: Path) -> Iterator[str]:
    yield f"sqlite:{folder}/jobs.db"


@contextmanager
def redis(stage: Stage, folder: Path) -> Iterator[str]:
    with reserved_port() as port:
        server: Command = [SUPPORT / "with-redis.sh", "redis-server", *REDIS_OPTIONS]
        where: Command = ["--bind", HOST, "--port", str(port), "--dir", folder, "--logfile", "log"]
        with serve(stage, "redis", [*server, *where], port, b"PING\r\n"):
            yield f"redis://{HOST}:{port}"


@contextmanager
def mysql(stage: Stage, folder: Path) -> Iterator[str]:
    with reserved_port() as port:
        server: Command = [SUPPORT / "with-mysql.sh", "mysql-server.sh", folder, str(port)]
        with serve(stage, "mariadb", [*server, *MYSQL_OPTIONS], port, b""):
            yield f"mysql://root@{HOST}:{port}/test"


@dataclass
class Store:
    """It has an address while it is `running`. Half of its `parked` jobs are delayed."""

    kind: Callable[[Stage, Path], AbstractContextManager[str]]
    parked: int = 0
    address: str = ""

    @contextmanager
    def running(self, stage: Stage) -> Iterator[None]:
        with TemporaryDirectory(dir=stage.directory) as folder:
            with self.kind(stage, Path(folder)) as self.address:
                settings = [f"store={self.address}", f"count={self.parked}"]
                if self.parked:
                    check([stage.program("park"), "park", *settings], 5 * HANG_SECONDS)
                    check(["sync", "--file-system", folder])
                yield
                self.require_only_parked(stage)

    def require_only_parked(self, stage: Stage) -> None:
        command = stage.build / "src" / "spill" / "command" / "ringpool-spill"
        found = json.loads(check([command, "--json", self.address, "stats"]))
        aside = self.parked // 2
        expected = {"due": 0, "claimed": 0, "delayed": self.parked - aside, "set_aside": aside}
        if any(found[state] != count for state, count in expected.items()):
            raise Failure(f"the store was left with {found}, and not {expected}")
