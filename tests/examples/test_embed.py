"""embed-epoll or embed-libuv, whichever RINGPOOL_HOST names."""

import os
import random
import signal
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from servers import EXAMPLES, HANG

PROGRAM = EXAMPLES / f"embed-{os.environ['RINGPOOL_HOST']}"


def line(name, data):
    return f"{zlib.crc32(data):08x} '{name}'"


class Embed(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *names):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen([PROGRAM, *names], cwd=self.folder, text=True, **pipes)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def run_on(self, *names):
        process = self.start(*names)
        out, errors = process.communicate(timeout=HANG)
        return process.returncode, out.splitlines(), errors

    def test_each_file_gets_its_checksum(self):
        files = {f"file {n}": random.Random(n).randbytes(n * 32768 + n % 3) for n in range(30)}
        for name, data in files.items():
            (self.folder / name).write_bytes(data)
        status, lines, errors = self.run_on(*files)
        self.assertEqual((status, errors), (0, ""))
        self.assertCountEqual(lines, [line(*file) for file in files.items()])

    def test_a_bad_file_is_named_and_the_others_go_on(self):
        status, lines, errors = self.run_on("no\x1bsuch", ".", "/dev/null")
        self.assertEqual((status, lines), (1, [line("/dev/null", b"")]))
        self.assertRegex(errors, r"'no\\\w+such': No such file")
        self.assertIn("'.': Is a directory", errors)

    def test_without_files_it_says_what_it_needs(self):
        status, _, errors = self.run_on()
        self.assertEqual(status, 2)
        self.assertIn("name at least one", errors)

    def test_the_loop_stays_free_for_other_files_and_for_signals(self):
        process = self.start("/dev/stdin", "/dev/null")
        self.assertEqual(process.stdout.readline(), line("/dev/null", b"") + "\n")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(HANG), 1)
        self.assertIn("'/dev/stdin': ", process.stderr.read())

    def test_a_stop_says_that_files_were_left_out(self):
        process = self.start("/dev/null", *["/dev/stdin"] * 9)  # it reads 8 at a time
        self.assertEqual(process.stdout.readline(), line("/dev/null", b"") + "\n")
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(HANG), 1)
        self.assertIn("stopped before the remaining files", process.stderr.read())


if __name__ == "__main__":
    unittest.main()
