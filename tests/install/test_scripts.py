"""Every script in git answers --help, and does nothing else."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HANG = 120  # seconds; only catches hangs
TOOLS = "apt-get dpkg-query dpkg-buildpackage sudo meson ninja make cc gcc clang".split()


def git(*arguments):
    return subprocess.check_output(["git", "-C", CHECKOUT, *arguments], text=True)


class Scripts(unittest.TestCase):
    def test_help_neither_installs_nor_builds(self):
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        git("checkout-index", "--all", f"--prefix={top}/tree/")
        (top / "bin").mkdir()
        for tool in TOOLS:  # each only leaves a file behind
            (top / "bin" / tool).write_text('#!/bin/sh\n: >"$0 was run"\nexit 1\n')
            (top / "bin" / tool).chmod(0o755)
        env = os.environ | {"PATH": f"{top}/bin:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
        entries = git("ls-files", "--stage", "-z").split("\0")
        scripts = [entry.split("\t")[1] for entry in entries if entry.startswith("100755")]
        self.assertIn("tests/install/run", scripts)

        before = set(top.rglob("*"))
        for script in scripts:
            with self.subTest(script):
                command = [top / "tree" / script, "--help"]
                done = subprocess.run(
                    command, cwd=top, env=env, capture_output=True, text=True, timeout=HANG
                )
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertRegex(done.stdout, r"(?im)^usage: ")
        self.assertEqual(set(top.rglob("*")) - before, set())
