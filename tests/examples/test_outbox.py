"""ringpool-outbox on both stores. RINGPOOL_EXAMPLES names the folder with the programs."""

import os
import random
import resource
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

OUTBOX = Path(os.environ["RINGPOOL_EXAMPLES"]).resolve() / "ringpool-outbox"
HANG = 120  # seconds; only catches hangs


def numbered(prefix, count):
    return [b"%s-%d\n" % (prefix, n) for n in range(count)]


def until(condition):
    give_up = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.002)


class Fixture(unittest.TestCase):
    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.dir / "out"
        self.store = f"sqlite:{self.dir}/a ?b#c"

    def outbox(self, text=b"", *options, out=None, **more):
        command = [OUTBOX, *options, self.store, out or self.out]
        return subprocess.run(command, input=text, capture_output=True, timeout=HANG, **more)

    def finish(self):
        run = self.outbox()
        self.assertEqual((run.returncode, run.stdout, run.stderr), (0, b"", b""))

    def start(self, lines):
        with tempfile.TemporaryFile(dir=self.dir) as source:
            source.write(b"".join(lines))
            source.seek(0)
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen([OUTBOX, self.store, self.out], stdin=source, **pipes)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def written(self):
        return self.out.read_bytes().splitlines(keepends=True)


class AnyStore:
    def test_lines_are_printed_and_written_in_order(self):
        text = b"".join(numbered(b"line", 20_000))
        run = self.outbox(text)
        self.assertEqual((run.returncode, run.stdout, run.stderr), (0, text, b""))
        self.finish()
        self.assertEqual(self.out.read_bytes(), text)

    def test_a_line_keeps_its_bytes_and_the_last_needs_no_newline(self):
        text = b"crlf\r\n\n\0nul\xff\n'); DROP TABLE jobs;--\n" + b"x" * 300_000 + b"\nlast"
        run = self.outbox(text, "--sync")
        self.assertEqual((run.returncode, run.stdout), (0, text + b"\n"))
        self.assertEqual(self.out.read_bytes(), text + b"\n")

    def test_kills_lose_no_line_that_was_printed(self):
        generator, printed = random.Random(1), set()
        for number in range(25):
            process = self.start(numbered(b"run%d" % number, 1500))
            if number % 2:
                printed.add(process.stdout.readline())
            time.sleep(generator.uniform(0, 0.04))  # the random moment
            process.kill()
            printed.update(line for line in process.stdout if line.endswith(b"\n"))
            process.wait()
        self.finish()
        self.assertGreater(len(printed), 1000)
        self.assertEqual(printed - set(self.written()), set())

    def test_lines_that_cannot_be_written_wait_for_the_next_run(self):
        run = self.outbox(b"a\nb\n", out="/dev/full")
        self.assertEqual((run.returncode, run.stdout), (1, b"a\nb\n"))
        self.assertRegex(run.stderr, b"2 lines could not be written.*No space left")
        self.finish()
        self.assertCountEqual(self.written(), [b"a\n", b"b\n"])


class SQLite(AnyStore, Fixture):
    def test_a_line_is_printed_before_the_input_ends(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([OUTBOX, self.store, self.out], bufsize=0, **pipes) as process:
            process.stdin.write(b"one\ntw")
            self.assertEqual(process.stdout.readline(), b"one\n")
            self.assertIn(b"locked", self.outbox().stderr)
            self.assertEqual(process.communicate(b"o\n", HANG)[0], b"two\n")
        self.assertEqual(self.written(), [b"one\n", b"two\n"])

    def test_half_a_line_in_the_file_does_not_spoil_the_next(self):
        self.out.write_bytes(b"hal")
        self.outbox(b"half\n")
        self.assertEqual(self.written(), [b"hal\n", b"half\n"])

    def test_the_longest_line_works_and_a_longer_one_is_refused(self):
        longest = b"x" * (16 << 20) + b"\n"
        run = self.outbox(longest + b"y" + longest)
        self.assertEqual((run.returncode, run.stdout), (1, longest))
        self.assertIn(b"longer than 16777216 bytes", run.stderr)
        self.finish()
        self.assertEqual(self.out.read_bytes(), longest)

    def test_a_full_disk_is_reported_and_loses_no_line_that_was_printed(self):
        def small_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        lines = numbered(b"x" * 100, 20_000)
        run = self.outbox(b"".join(lines), preexec_fn=small_files)
        self.assertEqual(run.returncode, 1)
        self.assertIn(b"File too large", run.stderr)
        printed = run.stdout.splitlines(keepends=True)
        self.assertTrue(0 < len(printed) < len(lines))
        self.finish()
        self.assertEqual(set(printed) - set(self.written()), set())

    def test_a_store_that_has_filled_its_disk_drains_and_takes_jobs_again(self):
        private = ["unshare", "--map-root-user", "--mount"]
        if subprocess.run([*private, "true"], capture_output=True).returncode:
            self.skipTest("this user cannot mount a small disk")
        script = """mkdir disk && mount -t tmpfs -o size=2m none disk || exit
            "$0" sqlite:disk/jobs /dev/full >printed
            "$0" sqlite:disk/jobs out <more"""
        lines, more = numbered(b"x" * 1000, 3000), numbered(b"y" * 1000, 500)
        (self.dir / "more").write_bytes(b"".join(more))
        run = subprocess.run(
            [*private, "sh", "-c", script, OUTBOX],
            input=b"".join(lines), cwd=self.dir, capture_output=True, timeout=HANG
        )
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertIn(b"the disk is full", run.stderr)
        printed = (self.dir / "printed").read_bytes().splitlines(keepends=True)
        self.assertTrue(500 < len(printed) < len(lines))
        self.assertCountEqual(self.written(), printed + more)

    def test_mistakes_are_explained(self):
        self.assertRegex(self.outbox(out=self.dir / "no\n" / "dir").stderr, rb"No such.*no\\n/dir")
        self.assertIn(b"Usage", self.outbox(b"", "extra").stderr)
        self.store = "jobs.db"
        self.assertIn(b"sqlite:PATH", self.outbox().stderr)


class Redis(AnyStore, Fixture):
    def setUp(self):
        super().setUp()
        # Bound but not listening: nobody else is given the port, and Redis may still take it.
        self.holder = self.enterContext(socket.socket())
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.port = self.holder.getsockname()[1]
        self.store = f"redis://127.0.0.1:{self.port}/outbox"
        self.start_redis()

    def start_redis(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        self.redis = self.enterContext(
            subprocess.Popen(["redis-server", *options.split()], cwd=self.dir, stdout=subprocess.PIPE)
        )
        self.addCleanup(self.redis.kill)
        self.assertTrue(any(b"Ready to accept" in line for line in self.redis.stdout))

    def test_two_processes_share_a_stream(self):
        inputs = [numbered(name, 3000) for name in (b"a", b"b")]
        for process, lines in zip([self.start(lines) for lines in inputs], inputs):
            self.assertEqual(process.communicate(timeout=HANG), (b"".join(lines), b""))
            self.assertEqual(process.returncode, 0)
        self.assertEqual(sorted(self.written()), sorted(inputs[0] + inputs[1]))

    def test_a_restart_of_redis_loses_no_line(self):
        lines = numbered(b"line", 40_000)
        process = self.start(lines)
        until(lambda: self.out.exists() and self.out.stat().st_size)
        self.redis.kill()  # the program has more to do: nobody has read what it prints
        self.redis.wait()
        self.start_redis()
        printed, _ = process.communicate(timeout=HANG)
        self.assertEqual(process.returncode, 0)
        self.assertEqual(sorted(printed.splitlines(keepends=True)), sorted(lines))
        self.assertEqual(set(self.written()), set(lines))


if __name__ == "__main__":
    unittest.main()
