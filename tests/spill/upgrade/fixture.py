"""Processes of release 1.0.0 and of this tree, and the stores that they meet on.

RINGPOOL_BUILD names the folder in which the script `run` has built them.
"""

import errno
import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

BUILD = Path(os.environ["RINGPOOL_BUILD"])
OLD, NEW = BUILD / "old-agent", BUILD / "tests/spill/upgrade/agent"
COMMAND = BUILD / "src/spill/command/ringpool-spill"

HANG = 60  # seconds; only catches hangs
HOUR_MS = 3_600_000
HOLD = "hold"  # a handler that keeps its job; the others are given as what they return
ALL = 0

# The defaults, in the order in which the agent takes them.
OPTIONS = dict(
    workers=1, max_running=256, max_attempts=10, retry_ms=HOUR_MS, overflow=False, shared=False
)

PAYLOADS = [b"plain", b"", bytes(range(256)), b"'); DROP TABLE jobs;--\r\n", b"\xff" * 20_000]


class Job(NamedTuple):
    id: int
    attempts: int  # in a job that has started, with this one
    error: int
    handler: str
    payload: bytes

    def again(self):
        """The job as its handler sees it next."""
        return self._replace(attempts=self.attempts + 1, error=0)

    def requeued(self):
        return self._replace(attempts=0, error=0)


def until(condition):
    give_up = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.1)


def numbered(prefix, count):
    return [b"%s-%d" % (prefix, n) for n in range(count)]


def payloads_of(jobs):
    return [job.payload for job in jobs]


class Ended(AssertionError):
    """An agent ended before it said what was awaited."""


class Agent:
    """A process of agent.c."""

    def __init__(self, program, environment=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([program], env=environment, text=True, **pipes)
        self.started, self.listed, self.results, self.metrics = [], [], [], []
        self.ended = False
        self.news = threading.Condition()
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        for line in self.process.stdout:
            if line.endswith("\n"):  # a kill may have cut it short
                with self.news:
                    self.note(*line[:-1].split(" ", 1))
                    self.news.notify_all()
        with self.news:
            self.ended = True
            self.news.notify_all()

    def note(self, event, text):
        if event == "result":
            number, words = text.split(" ", 1)
            self.results.append((int(number), words))
        elif event == "metric":
            self.metrics.append(text)
        else:
            *numbers, handler, payload = text.split(" ")
            jobs = {"started": self.started, "listed": self.listed}[event]
            jobs.append(Job(*map(int, numbers), handler, bytes.fromhex(payload)))

    def await_length(self, items, count):
        with self.news:
            in_time = self.news.wait_for(lambda: len(items) >= count or self.ended, HANG)
            assert in_time, f"{len(items)} of {count} came; started: {self.started!s:.2000}"
            if len(items) < count:
                raise Ended(f"with status {self.process.wait()}")
            return items[:count]

    def await_starts(self, count):
        return self.await_length(self.started, count)

    def attempt(self, *words):
        """Returns a call's result, and the words of its error."""
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        self.await_length(self.results, 1)
        return self.results.pop()

    def call(self, *words):
        result, error = self.attempt(*words)
        assert result >= 0, f"{words[0]} gave {result}: {error}"
        return result

    def open(self, store, **options):
        return self.attempt("open", *map(int, (OPTIONS | options).values()), store)

    def submit(self, handler, payloads):
        for payload in payloads:
            self.call("submit", handler, payload.hex())
        return self

    def start(self, **handlers):
        for name, behaviour in handlers.items():
            self.call("register", name, behaviour)
        self.call("start")
        return self

    def set_aside(self):
        self.listed.clear()
        self.call("list")
        return list(self.listed)

    def drain(self):
        """Waits until the store is empty, closes it, and returns every job that started here."""
        self.call("wait_empty")
        return self.close()

    def close(self):
        if status := self.end():
            raise Ended(f"with status {status}")
        return self.started

    @contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.end()

    def end(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        status = self.process.wait(HANG)
        self.reader.join()
        self.process.stdout.close()
        return status


class Fixture(unittest.TestCase):
    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spawn(self, program, environment=None):
        agent = Agent(program, environment)
        self.addCleanup(agent.kill)
        return agent

    def open(self, program, **options):
        agent = self.spawn(program)
        self.assertEqual(agent.open(self.store, **options), (0, ""))
        return agent

    def attempt_command(self, *arguments):
        command = [COMMAND, "--json", self.store, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=HANG)

    def command(self, *arguments):
        """Returns what ringpool-spill prints."""
        run = self.attempt_command(*arguments)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return json.loads(run.stdout)

    def assert_counts(self, due=0, claimed=0, delayed=0, set_aside=0):
        stats = self.command("stats")
        expected = {"due": due, "claimed": claimed, "delayed": delayed, "set_aside": set_aside}
        self.assertEqual({state: stats[state] for state in expected}, expected)

    def leave_set_aside(self, program):
        """Two jobs that used up their attempts, and one that had no handler."""
        agent = self.open(program, max_attempts=2, retry_ms=1)
        agent.submit("doomed", PAYLOADS[1:3]).submit("unknown", [b"nobody's"])
        agent.start(doomed=-errno.EIO).call("wait_empty")
        jobs = sorted(agent.set_aside())
        agent.close()
        outcomes = [(2, -errno.EIO, "doomed")] * 2 + [(0, -errno.ENOENT, "unknown")]
        self.assertEqual([job[1:4] for job in jobs], outcomes)
        return jobs

    def leave_delayed(self, program, retry_ms=HOUR_MS):
        """Two jobs that have failed: once, unless the close came later than their retry."""
        agent = self.open(program, retry_ms=retry_ms).submit("later", PAYLOADS[2:4])
        agent.start(later=7).await_starts(2)
        return list({job.id: job._replace(error=7) for job in agent.close()}.values())

    def reach_every_state(self):
        """Has 1.0.0 put jobs in each of its states, and returns them as they are stored.

        The process that has claimed one is the result's `holder`.
        """
        left = SimpleNamespace(aside=self.leave_set_aside(OLD), before_delay=time.time())
        left.delayed = self.leave_delayed(OLD)
        left.after_delay = time.time()

        payloads = numbered(b"held", 3) + PAYLOADS
        first = self.open(OLD, max_running=3).submit("work", payloads).start(work=HOLD)
        [oldest] = first.await_starts(1)
        first.kill()
        # A spill of 1.0.0 counts its ids up by one, and adds an attempt to each job that it claims.
        jobs = [Job(oldest.id + n, int(n < 3), 0, "work", each) for n, each in enumerate(payloads)]
        left.suspect, left.due = jobs[1:3], jobs[3:]

        left.holder = self.open(OLD)
        self.await_suspects(3)
        left.claimed = left.holder.start(work=HOLD).await_starts(1)
        self.assertEqual(left.claimed, [jobs[0].again()])
        return left

    def leave_every_state(self):
        left = self.reach_every_state()
        left.holder.kill()
        return left


class OnSQLite(Fixture):
    def setUp(self):
        super().setUp()
        self.folder = self.dir / "store"
        self.folder.mkdir()
        self.store = f"sqlite:{self.folder}/jobs.db"

    def await_suspects(self, count):
        """Opening the store has made them."""


class OnRedis(Fixture):
    def setUp(self):
        super().setUp()
        # Bound but not listening: nobody else is given the port, and Redis may still take it.
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.port = holder.getsockname()[1]
        self.store = f"redis://127.0.0.1:{self.port}/jobs"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        server = self.enterContext(subprocess.Popen(command, cwd=self.dir, stdout=subprocess.PIPE))
        self.addCleanup(server.kill)
        self.assertTrue(any(b"Ready to accept" in line for line in server.stdout))

    def redis(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), "--json", *words]
        return json.loads(subprocess.check_output(command, timeout=HANG))

    def await_suspects(self, count):
        pending = ("XPENDING", "jobs", "ringpool", "-", "+", "100", "suspects")
        until(lambda: len(self.redis(*pending)) == count)


class Together(unittest.TestSuite):
    """Runs all its tests at once, since they spend their time waiting for leases to end."""

    def run(self, result, debug=False):
        with ThreadPoolExecutor(max(self.countTestCases(), 1)) as threads:
            list(threads.map(lambda test: test.run(result), self))
        return result
