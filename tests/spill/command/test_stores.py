"""ringpool-spill's commands on each store, alone and beside a consumer."""

import errno
import json
import os
import random
import select
import subprocess
import tempfile
import time
import unittest

from command import COMMAND, FAILED, HANG, NO_SUCH_JOB, WRONG_STATE, Case, bytes_of, until
from mysql_server import mysql_server
from ports import reserved_port

HOUR_MS = 3_600_000
MAX_RUNNING = 256


class AnyStore:
    def test_a_job_is_submitted_shown_and_removed(self):
        job = self.submit("mail", "hello")
        shown = {"id": job, "state": "due", "handler": "mail", "attempts": 0, "error": 0}
        shown |= {"error_text": None, "due_in_ms": 0, "size": 5, "payload": "hello"}
        self.assertEqual(self.json("show", job), shown)
        self.assertEqual(self.json("list"), [shown])
        self.assertEqual(self.spill("remove", job).stdout, b"removed 1 job\n")
        self.assertIn(job.encode(), self.spill("show", job, status=NO_SUCH_JOB).stderr)
        self.assertEqual(self.json("list"), [])
        empty = {"due": 0, "claimed": 0, "delayed": 0, "set_aside": 0, "oldest_due_ms": 0}
        self.assertEqual(self.json("stats"), empty)

    def test_names_and_payloads_keep_every_byte(self):
        for name, payload in (
            (b"x" * 63, b""),
            (b"'); DROP TABLE jobs;--", bytes(range(256))),
            (b"\xff\n ", random.Random(1).randbytes(300_000)),
        ):
            job = self.submit(name, input=payload)
            self.assertEqual(self.spill("show", job, "--payload").stdout, payload)
            (listed,) = self.json("list", "--handler", name)
            self.assertEqual(bytes_of(listed, "handler"), name)
            self.assertEqual(bytes_of(listed, "payload"), payload)

    def test_jobs_are_counted_and_listed_by_state_and_handler(self):
        began = time.monotonic()
        due = [self.submit("a", "1")]
        stored = time.monotonic()
        due += [self.submit("b", "2"), self.submit("a", "3")]
        delayed = self.json("submit", "a", "4", "--delay", "2h")["id"]
        self.assertEqual(self.counts(), {"due": 3, "delayed": 1})
        self.assertEqual(self.ids(), [*due, delayed])
        self.assertEqual(self.ids("delayed", "aside"), [delayed])
        self.assertEqual(self.ids("--handler", "a"), [due[0], due[2], delayed])
        self.assertEqual(self.ids("--handler", "a", "--limit", "2"), [due[0], due[2]])

        least_ms = (time.monotonic() - stored) * 1000
        age, left = self.json("stats")["oldest_due_ms"], self.json("show", delayed)["due_in_ms"]
        most_ms = (time.monotonic() - began) * 1000
        rounding = 2
        self.assertTrue(least_ms - rounding <= age <= most_ms + rounding, (least_ms, age, most_ms))
        self.assertTrue(-rounding <= 2 * HOUR_MS - left <= most_ms + rounding, left)

    def test_only_submit_makes_a_store(self):
        before = self.contents()
        for arguments in ("stats", "list", "show 1", "requeue 1", "requeue --all", "remove 1"):
            with self.subTest(arguments):
                run = self.spill("--json", *arguments.split(), status=FAILED)
                self.assertEqual((run.stdout, self.contents()), (b"", before))
        self.submit("mail", "hello")
        self.assertNotEqual(self.contents(), before)

    def test_a_consumer_runs_what_is_submitted_and_not_what_is_removed(self):
        consumer = self.start_consumer()
        later = self.submit("append", "never", "--delay", "1d")
        self.submit("append", "now")
        self.submit("append", "soon", "--delay", "50ms")
        self.assertEqual(self.json("remove", later), {"refused": [], "removed": 1})
        until(lambda: self.counts() == {})
        self.finish(consumer)
        self.assertEqual(self.out.read_bytes(), b"first\nnow\nsoon\n")

    def test_a_refusal_is_explained_and_does_not_stop_the_other_ids(self):
        held = self.hold_up_handler()
        consumer = self.start_consumer()
        (claimed,) = until(lambda: self.ids("claimed"))
        delayed = self.submit("append", "never", "--delay", "1d")
        self.assertEqual(self.counts(), {"claimed": 1, "delayed": 1})
        run = self.spill("requeue", delayed, status=WRONG_STATE)
        self.assertIn(b"is delayed: only a job that is set aside", run.stderr)
        run = self.spill("remove", claimed, status=WRONG_STATE)
        self.assertIn(b"is claimed: a consumer is running it", run.stderr)

        refused = [{"id": claimed, "state": "claimed"}, {"id": "7", "state": "missing"}]
        report = self.json("remove", claimed, "7", delayed, status=WRONG_STATE)
        self.assertEqual(report, {"refused": refused, "removed": 1})
        held.close()
        self.finish(consumer)
        self.assertEqual(self.out.read_bytes(), b"first\n")

    def test_jobs_that_are_set_aside_say_why_and_are_requeued(self):
        jobs = [self.submit("unknown", str(n)) for n in range(4)]
        consumer = self.start_consumer()
        until(lambda: self.counts() == {"set_aside": 4})
        consumer.communicate(timeout=HANG)
        self.assertCountEqual(self.ids("set_aside"), jobs)
        self.assertIn(b"No consumer had its handler", self.spill("show", jobs[0]).stdout)

        report = self.json("requeue", "7", jobs[0], status=NO_SUCH_JOB)
        self.assertEqual(report, {"refused": [{"id": "7", "state": "missing"}], "requeued": 1})
        self.assertEqual(self.ids("due"), jobs[:1])
        self.spill("remove", jobs[1])
        self.assertEqual(self.spill("requeue", "--all").stdout, b"requeued 2 jobs\n")
        self.assertEqual(self.json("requeue", "--all"), {"refused": [], "requeued": 0})
        self.assertEqual(self.counts(), {"due": 3})

    def start_long_listing(self):
        """Stores many jobs. Returns their payloads, and a listing that is stuck at a full pipe."""
        self.hold_up_handler()
        consumer = self.start_consumer()
        lines = [f"line-{n}" for n in range(3000)]
        consumer.stdin.write("\n".join([*lines, ""]).encode())
        for _ in lines:
            consumer.stdout.readline()
        # With its one worker held up, the consumer stops claiming once over half of its places are
        # taken. From then on no job changes its state.
        until(lambda: MAX_RUNNING // 2 < self.counts().get("claimed", 0) <= MAX_RUNNING)

        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
        listing = subprocess.Popen([COMMAND, self.store, "list", "--json"], **pipes)
        self.enterContext(listing)
        self.addCleanup(listing.kill)
        select.select([listing.stdout], [], [], HANG)
        return ["first", *lines], listing

    def test_a_long_listing_is_read_in_batches_and_holds_up_nobody(self):
        payloads, listing = self.start_long_listing()
        self.assertEqual(len(self.spill("list", "--limit", "2500").stdout.splitlines()), 2500)
        self.spill("remove", self.ids("due")[-1])
        listed = json.loads(listing.communicate(timeout=HANG)[0])
        self.assertCountEqual([job["payload"] for job in listed], payloads[:-1])
        self.assertEqual(listing.returncode, 0)


class SQLite(AnyStore, Case):
    def contents(self):
        return list(self.dir.iterdir())

    def test_a_failure_is_shown_in_words(self):
        self.start_consumer(out="/dev/full")
        (job,) = until(lambda: self.json("list", "set-aside"))
        words = os.strerror(errno.ENOSPC)
        self.assertEqual((job["error"], job["error_text"]), (-errno.ENOSPC, words))
        self.assertEqual(job["attempts"], 5)
        self.assertIn(words.encode(), self.spill("show", job["id"]).stdout)


class WithServer(AnyStore):
    """The tests share a server, and each has a queue of its own."""

    def test_a_wrong_password_is_reported_and_not_shown(self):
        wrong = self.store.replace("s3cret", "mistyped")
        self.assertNotIn(b"mistyped", self.bare(wrong, "stats", status=FAILED).stderr)

    def test_a_server_that_is_down_is_reported_without_the_password(self):
        port = self.enterContext(reserved_port()).getsockname()[1]
        down = self.store.replace(f":{self.port}/", f":{port}/")
        words = self.bare(down, "submit", "mail", "hello", status=FAILED).stderr
        self.assertRegex(words, b"(?i)refused|connect")
        self.assertNotIn(b"s3cret", words)


class Redis(WithServer, Case):
    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.port = cls.enterClassContext(reserved_port()).getsockname()[1]
        options = f"--bind 127.0.0.1 --port {cls.port} --requirepass s3cret".split()
        server = subprocess.Popen(["redis-server", *options], cwd=folder, stdout=subprocess.PIPE)
        cls.enterClassContext(server)
        cls.addClassCleanup(server.kill)
        assert any(b"Ready to accept" in line for line in server.stdout)

    def new_store(self):
        return f"redis://s3cret@127.0.0.1:{self.port}/{self.dir.name}"

    def redis(self, *words):
        client = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), *words]
        return subprocess.check_output(client, env=os.environ | {"REDISCLI_AUTH": "s3cret"})

    def contents(self):
        return self.redis("keys", f"*{self.dir.name}*")

    def test_a_listing_that_the_store_interrupts_is_valid_json_and_fails(self):
        payloads, listing = self.start_long_listing()
        self.redis("set", self.dir.name, "no longer a stream")
        listed, words = listing.communicate(timeout=HANG)
        self.assertLess(len(json.loads(listed)), len(payloads))
        self.assertEqual((listing.returncode, words.count(b"\n")), (FAILED, 1))


class MySQL(WithServer, Case):
    @classmethod
    def setUpClass(cls):
        user = "operator@'127.0.0.1'"
        server = mysql_server(
            f"CREATE USER {user} IDENTIFIED BY 's3cret'", f"GRANT ALL ON test.* TO {user}"
        )
        cls.port, cls.tables = cls.enterClassContext(server)

    def new_store(self):
        return f"mysql://operator:s3cret@127.0.0.1:{self.port}/test/{self.dir.name}"

    def contents(self):
        return list(self.tables.glob(f"{self.dir.name}*"))


if __name__ == "__main__":
    unittest.main()
