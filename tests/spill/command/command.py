"""What the tests of ringpool-spill share. The environment names the programs."""

import base64
import fcntl
import json
import os
import pty
import subprocess
import tempfile
import time
import tty
import unittest
from pathlib import Path

COMMAND = Path(os.environ["RINGPOOL_SPILL_COMMAND"]).resolve()
OUTBOX = Path(os.environ["RINGPOOL_OUTBOX"]).resolve()
HANG = 120  # seconds; only catches hangs
FAILED, USAGE, NO_SUCH_JOB, WRONG_STATE, OUTPUT_LOST = range(1, 6)


def until(condition):
    give_up = time.monotonic() + HANG
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.01)
    return result


def bytes_of(job, name):
    if name in job:
        return job[name].encode()
    return base64.b64decode(job[name + "_base64"], validate=True)


class Case(unittest.TestCase):
    """Each test has a folder, and the address of a store that does not exist yet."""

    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.dir / "out"
        self.store = self.new_store()
        self.env = os.environ | {"LC_ALL": "C.UTF-8", "RINGPOOL_SPILL_STORE": ""}

    def new_store(self):
        return f"sqlite:{self.dir}/jobs"

    def bare(self, *arguments, status=0, **options):
        """Runs the command with just these arguments."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.env}
        if "stdin" not in options:
            defaults["input"] = b""
        run = subprocess.run([COMMAND, *arguments], timeout=HANG, **defaults | options)
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertEqual(bool(run.stderr), status > 0, run.stderr)
        return run

    def spill(self, *arguments, **options):
        return self.bare(self.store, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.spill("--json", *arguments, **options).stdout.decode("ascii"))

    def submit(self, *arguments, **options):
        return self.spill("submit", *arguments, **options).stdout.decode().removesuffix("\n")

    def ids(self, *arguments):
        return [job["id"] for job in self.json("list", *arguments)]

    def counts(self):
        """Of the states that have jobs."""
        stats = self.json("stats")
        return {state: n for state, n in stats.items() if n and state != "oldest_due_ms"}

    def on_terminal(self, *arguments):
        """Returns what a terminal is sent, which must fit its buffer."""
        screen, line = pty.openpty()
        self.addCleanup(os.close, screen)
        with open(line, "wb") as output:
            tty.setraw(output)
            self.spill(*arguments, stdout=output)
        sent = b""
        while True:
            try:
                sent += os.read(screen, 4096)
            except OSError:  # the end
                return sent

    def start_consumer(self, out=None):
        """Returns once it runs jobs. Its one handler, "append", adds the payload to a file."""
        command = [OUTBOX, "--shared", self.store, out or self.out]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        consumer = self.enterContext(subprocess.Popen(command, bufsize=0, **pipes))
        self.addCleanup(consumer.kill)
        consumer.stdin.write(b"first\n")
        self.assertEqual(consumer.stdout.readline(), b"first\n")
        return consumer

    def finish(self, consumer):
        consumer.communicate(timeout=HANG)
        self.assertEqual(consumer.returncode, 0)

    def hold_up_handler(self):
        """The consumer's handler waits until the file that this returns is closed."""
        held = self.enterContext(self.out.open("ab"))
        fcntl.flock(held, fcntl.LOCK_EX)
        return held
