"""Upgrades from release 1.0.0, rollbacks to it, and both versions side by side."""

import base64
import errno
import itertools
import os
import re
import shutil
import signal
import time
import unittest

from fixture import ALL, BUILD, HOLD, HOUR_MS, NEW, OLD, PAYLOADS
from fixture import Agent, Ended, Job, OnRedis, OnSQLite, Together, numbered, payloads_of, until

SUCCEED = {"work": 0, "doomed": 0, "unknown": 0, "later": 0}


def again(jobs):
    return [job.again() for job in jobs]


def afresh(jobs):
    return [job.requeued().again() for job in jobs]


def without_attempts(jobs):
    """Sorted, for where a crash may have counted an attempt or not."""
    return sorted(job.requeued() for job in jobs)


def job_of(shown):
    """From the JSON of ringpool-spill."""
    text = shown.get("payload")
    payload = base64.b64decode(shown["payload_base64"]) if text is None else text.encode()
    return Job(int(shown["id"]), shown["attempts"], shown["error"], shown["handler"], payload)


class AnyStore:
    def assert_delayed(self, left):
        """They have what is left of their hour. A store may round a time by milliseconds."""
        before = time.time()
        shown = [self.command("show", job.id) for job in left.delayed]
        least = HOUR_MS - 1000 * (time.time() - left.before_delay) - 10
        most = HOUR_MS - 1000 * (before - left.after_delay) + 10
        self.assertEqual([job_of(each) for each in shown], left.delayed)
        for each in shown:
            self.assertEqual(each["state"], "delayed")
            self.assertTrue(least <= each["due_in_ms"] <= most, (least, each, most))

    def test_a_store_of_the_release_opens_whole(self):
        left = self.leave_every_state()
        new = self.open(NEW)
        self.assertCountEqual(new.set_aside(), left.aside)
        runnable = left.claimed + left.suspect + left.due
        started = new.start(**SUCCEED).await_starts(len(runnable))
        self.assertCountEqual(started, again(runnable))
        # On Redis the claimed job waits for its lease to end, so it has no fixed place.
        in_order = again(left.suspect + left.due)
        self.assertEqual([job for job in started if job in in_order], in_order)

        self.assertEqual(new.call("requeue", ALL), len(left.aside))
        new.await_starts(len(runnable + left.aside))
        self.assertCountEqual(new.close()[len(runnable) :], afresh(left.aside))
        self.assert_delayed(left)
        self.assert_counts(delayed=len(left.delayed))

    def test_the_new_calls_find_the_jobs_of_the_release(self):
        left = self.leave_every_state()
        new = self.open(NEW)
        for job in (left.due.pop(2), left.suspect.pop(), left.aside.pop(), *left.delayed):
            self.assertEqual(new.attempt("remove", job.id), (0, ""))
            self.assertEqual(new.attempt("remove", job.id)[0], -errno.ENOENT)
        requeued = left.aside.pop()
        self.assertEqual(new.call("requeue", requeued.id), 1)

        runnable = left.claimed + left.suspect + left.due + [requeued.requeued()]
        new.call("metrics")
        lines = re.findall(r'_jobs\{.*state="(\w+)".*\} (\d+)', "\n".join(new.metrics))
        counts = {state: int(count) for state, count in lines}
        self.assertEqual(counts.pop("due") + counts.pop("claimed"), len(runnable))
        self.assertEqual(counts, {"delayed": 0, "set_aside": 1})
        self.assertEqual(new.set_aside(), left.aside)
        self.assertCountEqual(new.start(**SUCCEED).drain(), again(runnable))

    def test_the_command_finds_the_jobs_of_the_release(self):
        left = self.reach_every_state()
        states = {
            "due": left.suspect + left.due,
            "claimed": left.claimed,
            "delayed": left.delayed,
            "set_aside": left.aside,
        }
        self.assert_counts(**{state: len(jobs) for state, jobs in states.items()})
        for state, jobs in states.items():
            listed = [job_of(each) for each in self.command("list", state)]
            self.assertCountEqual(listed, jobs, state)
            for job in jobs:
                shown = self.command("show", job.id)
                self.assertEqual((shown["state"], job_of(shown)), (state, job))
        self.assert_delayed(left)

        left.holder.kill()
        for job in (left.due.pop(2), left.suspect.pop(), left.aside.pop(), *left.delayed):
            self.command("remove", job.id)
        requeued = left.aside.pop()
        self.command("requeue", requeued.id)

        # An operator may well have the new command before the service has the new library.
        old = self.open(OLD)
        self.assertEqual(old.set_aside(), left.aside)
        runnable = left.claimed + left.suspect + left.due + [requeued.requeued()]
        self.assertCountEqual(old.start(**SUCCEED).drain(), again(runnable))
        self.assert_counts(set_aside=1)

    def check_that_a_retry_keeps_its_delay(self, first, second):
        before = time.time()
        jobs = self.leave_delayed(first, retry_ms=2000)
        agent = self.open(second).start(**SUCCEED)
        agent.await_starts(1)
        self.assertGreater(time.time() - before, 1.99)
        self.assertCountEqual(agent.drain(), again(jobs))

    def test_a_retry_keeps_its_delay_across_an_upgrade(self):
        self.check_that_a_retry_keeps_its_delay(OLD, NEW)

    def test_a_retry_keeps_its_delay_across_a_rollback(self):
        self.check_that_a_retry_keeps_its_delay(NEW, OLD)

    def check_that_direct_jobs_keep_their_turn(self, first, second):
        """They reach the store only at the close, in any order."""
        payloads = numbered(b"direct", 5)
        agent = self.open(first, overflow=True).start(work=HOLD).submit("work", payloads)
        agent.await_starts(1)
        agent.close()
        agent = self.open(second).submit("work", [b"last"])
        started = agent.start(**SUCCEED).drain()
        self.assertEqual(payloads_of(started), [*payloads, b"last"])
        self.assertEqual({job.attempts for job in started}, {1})

    def test_direct_jobs_keep_their_turn_across_an_upgrade(self):
        self.check_that_direct_jobs_keep_their_turn(OLD, NEW)

    def test_direct_jobs_keep_their_turn_across_a_rollback(self):
        self.check_that_direct_jobs_keep_their_turn(NEW, OLD)

    def test_the_release_runs_every_job_that_this_version_left(self):
        aside = self.leave_set_aside(NEW)
        given_back = self.open(NEW, workers=2).submit("work", PAYLOADS).start(work=HOLD)
        oldest = min(given_back.await_starts(2))
        given_back.close()
        due = [Job(oldest.id + n, 0, 0, "work", each) for n, each in enumerate(PAYLOADS)]
        producer = self.open(NEW)
        delayed = Job(producer.call("enqueue", "later", b"soon".hex(), 500), 0, 0, "later", b"soon")
        producer.close()

        old = self.open(OLD)
        self.assertCountEqual(old.set_aside(), aside)
        self.assertEqual(old.call("requeue", ALL), len(aside))
        started = old.start(**SUCCEED).drain()
        self.assertCountEqual(started, again([*due, delayed]) + afresh(aside))
        self.assertEqual([job for job in started if job.handler == "work"], again(due))
        self.assert_counts()

    def test_kills_around_a_rollback_and_a_second_upgrade_lose_nothing(self):
        aside, delayed = self.leave_set_aside(OLD), self.leave_delayed(OLD)
        payloads = []
        for turn, program in enumerate((OLD, NEW, OLD)):
            payloads += numbered(b"turn%d" % turn, 6)
            agent = self.open(program, workers=2, max_running=4).submit("work", payloads[-6:])
            self.assertCountEqual(agent.set_aside(), aside)
            if turn == 2:
                requeued = aside.pop()
                agent.call("requeue", requeued.id)
            agent.start(**SUCCEED | {"work": HOLD, "unknown": HOLD}).await_starts(1)
            agent.kill()

        new = self.open(NEW).start(**SUCCEED)
        self.assertCountEqual(new.set_aside(), aside)
        for job in delayed:
            new.call("remove", job.id)
        self.assertCountEqual(payloads_of(new.drain()), [*payloads, requeued.payload])
        self.assert_counts(set_aside=len(aside))

    def test_what_the_release_does_after_a_rollback_is_seen_after_the_next_upgrade(self):
        aside, delayed = self.leave_set_aside(NEW), self.leave_delayed(NEW)
        self.open(NEW).submit("work", PAYLOADS).close()
        self.assert_counts(due=len(PAYLOADS), delayed=2, set_aside=3)

        old = self.open(OLD)
        old.call("requeue", aside.pop().id)
        done = old.start(**SUCCEED).await_starts(len(PAYLOADS) + 1)
        old.close()
        delayed += self.leave_delayed(OLD)
        self.open(OLD).submit("work", [b"kept", b"removed"]).close()

        self.assert_counts(due=2, delayed=4, set_aside=2)
        due = [job_of(each) for each in self.command("list", "due")]
        self.assertEqual(payloads_of(due), [b"kept", b"removed"])
        new = self.open(NEW).submit("work", [b"last"])
        for job in done:
            self.assertEqual(new.attempt("remove", job.id)[0], -errno.ENOENT)
        for job in (due[1], *delayed, *aside):
            new.call("remove", job.id)
        self.assertEqual(payloads_of(new.start(**SUCCEED).drain()), [b"kept", b"last"])
        self.assert_counts()


class SQLite(AnyStore, OnSQLite):
    def kills_at_every_write(self, use):
        """Yields after each kill of a process that opens the store as it is now, and `use`s it.

        The last one is not killed, since it has no write left to be killed at.
        """
        original = shutil.copytree(self.folder, self.dir / "original")
        shim = {"LD_PRELOAD": str(BUILD / "tests/spill/upgrade/libkill_at.so")}
        for call in itertools.count(1):
            shutil.rmtree(self.folder)
            shutil.copytree(original, self.folder)
            agent = self.spawn(NEW, os.environ | shim | {"KILL_AT": str(call)})
            try:
                self.assertEqual(agent.open(self.store), (0, ""))
                use(agent)
            except (Ended, BrokenPipeError):
                self.assertEqual(agent.end(), -signal.SIGKILL)
            status = agent.end()
            self.assertIn(status, (0, -signal.SIGKILL))
            yield f"killed at call {call}"
            if status == 0:
                self.assertGreater(call, 5, "the shim misses SQLite's writes")
                return

    def run_what_is_left(self, program, left, where):
        agent = self.open(program)
        self.assertCountEqual(agent.set_aside(), left.aside, where)
        agent.start(**SUCCEED).await_starts(len(left.claimed + left.suspect + left.due))
        started = agent.close()
        self.assert_delayed(left)
        self.assert_counts(delayed=len(left.delayed), set_aside=len(left.aside))
        return started

    def test_a_kill_at_any_write_of_the_first_open_loses_nothing(self):
        left = self.leave_every_state()
        expected = again(left.claimed + left.suspect + left.due)
        for where in self.kills_at_every_write(lambda agent: None):
            killed = shutil.copytree(self.folder, self.dir / "killed")
            self.assertCountEqual(self.run_what_is_left(NEW, left, where), expected, where)
            shutil.rmtree(self.folder)
            killed.rename(self.folder)
            self.assertEqual(self.run_what_is_left(OLD, left, where), expected, where)

    def test_a_kill_at_any_write_of_the_first_takeover_loses_nothing(self):
        left = self.leave_every_state()
        expected = without_attempts(left.claimed + left.suspect + left.due)
        for where in self.kills_at_every_write(lambda a: a.start(work=HOLD).await_starts(1)):
            started = self.run_what_is_left(NEW, left, where)
            self.assertEqual(without_attempts(started), expected, where)

    def test_nothing_is_written_while_the_release_has_the_store(self):
        def contents():  # a reader leaves its mark in the log's index
            return {f.name: f.read_bytes() for f in self.folder.iterdir() if f.suffix != ".db-shm"}

        aside = self.leave_set_aside(OLD)
        old = self.open(OLD).submit("work", PAYLOADS)
        before = contents()
        for shared in (False, True):
            self.assertEqual(self.spawn(NEW).open(self.store, shared=shared)[0], -errno.EBUSY)
        for arguments in (("submit", "work", "x"), ("requeue", "--all"), ("remove", aside[0].id)):
            run = self.attempt_command(*arguments)
            self.assertEqual(run.returncode, 1, arguments)
            self.assertIn("locked", run.stderr)
        self.assert_counts(due=len(PAYLOADS), set_aside=len(aside))
        self.assertEqual(job_of(self.command("show", aside[0].id)), aside[0])
        self.assertTrue(contents() == before, "the store's files have changed")
        self.assertEqual(payloads_of(old.start(work=0).drain()), PAYLOADS)

    def test_the_release_is_locked_out_until_the_last_holder_has_gone(self):
        def assert_locked_out():
            self.assertEqual(self.spawn(OLD).open(self.store)[0], -errno.EBUSY)

        self.open(OLD).submit("work", [b"old"]).close()
        alone = self.open(NEW).submit("work", [b"alone"])
        assert_locked_out()
        alone.close()
        holders = [self.open(NEW, shared=True).submit("work", [name]) for name in (b"a", b"b")]
        holders[0].start(work=HOLD).await_starts(1)
        for holder in holders:
            assert_locked_out()
            holder.close()
        started = self.open(OLD).submit("work", [b"old again"]).start(work=0).drain()
        self.assertEqual(payloads_of(started), [b"old", b"alone", b"a", b"b", b"old again"])


class Redis(AnyStore, OnRedis):
    def test_both_versions_share_a_queue(self):
        consumers = [self.open(each, max_running=4).start(work=0) for each in (OLD, NEW)]
        submitted = []

        def both_have_run_some():
            for consumer in consumers:
                submitted.extend(numbered(b"%d" % len(submitted), 100))
                consumer.submit("work", submitted[-100:])
            return all(consumer.started for consumer in consumers)

        until(both_have_run_some)
        started = [job for consumer in consumers for job in consumer.drain()]
        self.assertCountEqual(payloads_of(started), submitted)
        self.assertEqual({job.attempts for job in started}, {1})
        self.assert_counts()

    def check_takeover(self, dying, surviving):
        """The jobs stay with their consumer for longer than a lease, until it is killed."""
        holder = self.open(dying, workers=2, max_running=len(PAYLOADS)).submit("work", PAYLOADS)
        held = holder.start(work=HOLD).await_starts(2)
        survivor = self.open(surviving).start(work=0)
        time.sleep(5)
        self.assertFalse({job.id for job in held} & {job.id for job in survivor.started})
        holder.kill()
        started = survivor.drain()
        self.assertCountEqual(payloads_of(started), PAYLOADS)
        self.assertLessEqual(set(again(held)), set(started))
        self.assert_counts()

    def test_this_version_takes_over_from_the_release(self):
        self.check_takeover(OLD, NEW)

    def test_the_release_takes_over_from_this_version(self):
        self.check_takeover(NEW, OLD)

    def test_jobs_that_the_release_has_no_handler_for_are_run_by_this_version(self):
        old = self.open(OLD).start(work=0)
        new = self.open(NEW, max_running=1).start(work=0, novel=0)
        payloads = numbered(b"novel", 40)
        with new.stopped():  # so that the old one is sure to meet these first
            old.submit("novel", payloads[:20]).call("wait_empty")
        new.submit("novel", payloads[20:]).await_starts(len(payloads))
        self.assertCountEqual(payloads_of(new.drain()), payloads)
        self.assertEqual({job.attempts for job in new.started}, {1})
        self.assertEqual(old.drain(), [])
        self.assert_counts()

    def test_a_retry_that_the_release_has_no_handler_for_is_run_by_this_version(self):
        new = self.open(NEW).start(later=0)
        with new.stopped():
            jobs = self.leave_delayed(NEW, retry_ms=500)
            old = self.open(OLD).start(work=0)
            old.call("wait_empty")
        self.assertCountEqual(new.await_starts(len(jobs)), again(jobs))
        self.assertEqual((len(new.drain()), old.drain()), (len(jobs), []))
        self.assert_counts()

    def check_that_the_release_reaches_jobs_left_for_another(self, end):
        busy = self.open(NEW, max_running=1).submit("novel", [b"first"]).start(novel=HOLD)
        busy.await_starts(1)
        lacking = self.open(NEW).start(work=0)
        lacking.submit("novel", PAYLOADS).submit("work", [b"behind them"]).await_starts(1)
        self.assertEqual(payloads_of(lacking.close()), [b"behind them"])
        end(busy)
        started = self.open(OLD).start(novel=0).drain()
        self.assertCountEqual(payloads_of(started), [b"first", *PAYLOADS])
        left = [(job.attempts, job.payload) for job in started if job.payload != b"first"]
        self.assertEqual(left, [(1, payload) for payload in PAYLOADS])
        self.assert_counts()

    def test_the_release_reaches_jobs_left_for_a_consumer_that_has_closed(self):
        self.check_that_the_release_reaches_jobs_left_for_another(Agent.close)

    def test_the_release_reaches_jobs_left_for_a_consumer_that_was_killed(self):
        self.check_that_the_release_reaches_jobs_left_for_another(Agent.kill)


def load_tests(loader, suites, pattern):
    return Together(test for suite in suites for test in suite)


if __name__ == "__main__":
    unittest.main()
