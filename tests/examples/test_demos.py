"""What the demonstrations print. RINGPOOL_EXAMPLES names the folder with the programs."""

import functools
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

EXAMPLES = Path(os.environ["RINGPOOL_EXAMPLES"]).resolve()
HANG = 120  # seconds; only catches hangs


@functools.cache
def output(program):
    return subprocess.run([EXAMPLES / program], capture_output=True, text=True, timeout=HANG, check=True).stdout


def rows(program, pattern):
    found = re.findall(pattern, output(program), re.M)
    return {name.strip(): [int(n) for n in numbers] for name, *numbers in found}


class Demos(unittest.TestCase):
    def test_burst_rejects_only_the_23rd(self):
        table = rows("burst", r"^(\S+) +(\d+) +(\d+) +\d+$")
        self.assertEqual(table, {growth: [0, 23] for growth in ("adaptive", "eager", "queue-first")})

    def test_overload_accounts_for_every_task(self):
        table = rows("overload", r"^(.{20}) +(\d+) +(\d+) +(\d+) +[\d.]+ +[\d.]+$")
        self.assertEqual(len(table), 9)
        for policy, counts in table.items():
            self.assertEqual(sum(counts), 200, policy)
        self.assertEqual(table["block"], [200, 0, 0])
        self.assertEqual(table["caller-runs"], [200, 0, 0])
        self.assertEqual(table["discard"][1], 0)
        self.assertEqual(table["reject"][2], 0)

    def test_overload_accounts_for_every_request_at_twice_the_capacity(self):
        table = rows("overload", r"^(.{20})" + r" +(\d+)" * 5 + r" +\d+ of 50 ")
        self.assertEqual(list(table), ["a bounded queue", "with timeouts", "with shedding", "and urgent checks"])
        for setup, counts in table.items():
            self.assertEqual(sum(counts), 2000, setup)
        self.assertEqual([shed > 0 for *_, shed in table.values()], [False, False, True, True])

    def test_overload_answers_every_urgent_check(self):
        self.assertEqual(rows("overload", r"^(.{20}).* (\d+) of (\d+) ")["and urgent checks"], [50, 50])

    def test_sizing_runs_every_job(self):
        table = rows("sizing", r"^  (.*?) +(\d+) jobs +(\d+) threads")
        self.assertEqual(table["CPU preset"][0], 1_000_000)
        self.assertEqual(table["adaptive"][0], 1000)
        self.assertGreater(table["adaptive"][1], table["CPU preset"][1])
        self.assertEqual(table["ring jobs"][0], 1000)

    def test_sizing_answers_every_query_within_its_workers(self):
        table = rows("sizing", r"^  (.*?) +(\d+) queries +(\d+) threads")
        self.assertEqual([queries for queries, _ in table.values()], [2000] * 4)
        self.assertLessEqual(table["200, adaptive"][1], 200)
        self.assertLessEqual(table["200, eager"][1], 200)

    def test_spawn_ends_its_child_with_sigterm(self):
        self.assertEqual(rows("spawn", r"^(\S+) was ended by signal (\d+)"), {"sleep": [signal.SIGTERM]})

    def test_spawn_says_why_it_cannot_start_its_child(self):
        out = subprocess.run(
            [EXAMPLES / "spawn"], env={"PATH": os.devnull}, capture_output=True, text=True, timeout=HANG
        )
        self.assertEqual((out.returncode, out.stdout), (1, ""))
        self.assertIn("spawn: sleep: ", out.stderr)


if __name__ == "__main__":
    unittest.main()
