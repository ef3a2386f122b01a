"""A database server for a test in Python, which runs under with-mysql.sh."""

import contextlib
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ports import reserved_port

HANG = 120  # seconds; only catches hangs


def greets(port: int) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", port), HANG) as client:
            return bool(client.recv(1))
    except ConnectionError:
        return False


@contextlib.contextmanager
def mysql_server(*statements: str) -> Iterator[tuple[int, Path]]:
    """Gives the port, and the folder with the files of the database `test`."""
    with tempfile.TemporaryDirectory() as name, reserved_port() as holder:
        folder, port = Path(name), holder.getsockname()[1]
        (folder / "init.sql").write_text("".join(f"{sql};\n" for sql in statements))
        options = [f"--init-file={folder}/init.sql", "--skip-name-resolve"]
        with subprocess.Popen(["mysql-server.sh", name, str(port), *options]) as server:
            try:
                give_up = time.monotonic() + HANG
                while not greets(port):
                    if server.poll() is not None or time.monotonic() > give_up:
                        raise RuntimeError((folder / "log").read_text())
                    time.sleep(0.02)
                yield port, folder / "data/test"
            finally:
                server.kill()
