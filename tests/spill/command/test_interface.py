"""ringpool-spill's arguments, escapes and output, which are the same for every store."""

import itertools
import os
import random
import resource
import signal
import subprocess
import time
import unittest

from command import COMMAND, FAILED, OUTPUT_LOST, USAGE, Case, bytes_of

MAX_PAYLOAD = 16 << 20


class Arguments(Case):
    def test_help_and_the_version_need_no_store(self):
        self.assertIn(b"submit HANDLER", self.bare("--help").stdout)
        self.assertEqual(self.bare("list", "-h").stdout, self.bare("--help").stdout)
        self.assertRegex(self.bare("--version").stdout, rb"^ringpool-spill \d+\.\d+\.\d+\n$")

    def test_options_stand_anywhere_until_two_dashes(self):
        self.env["POSIXLY_CORRECT"] = "1"
        self.bare("--delay=1h", self.store, "submit", "a", "1")
        self.bare(self.store, "submit", "a", "--delay", "1h", "2")
        self.bare(self.store, "submit", "--", "--json", "--delay")
        self.bare(self.store, "submit", "a", "-", input=b"-\n")
        self.bare(self.store, "submit", "a", "", input=b"unread")
        jobs = [(job["state"], job["handler"], job["payload"]) for job in self.json("list")]
        due = [("due", "--json", "--delay"), ("due", "a", "-\n"), ("due", "a", "")]
        self.assertEqual(jobs, [*due, ("delayed", "a", "1"), ("delayed", "a", "2")])

    def test_the_environment_names_the_store_unless_an_argument_does(self):
        self.env["RINGPOOL_SPILL_STORE"] = self.store
        job = self.bare("submit", "stats", "https://example.org/hook").stdout.decode().strip()
        self.bare(self.store + "-other", "submit", "sqlite:name", "redis://payload")
        self.bare("", "remove", job, status=FAILED)  # as from a variable that is not set
        self.assertEqual(self.ids(), [job])

    def test_delays_are_read_as_people_type_them(self):
        cases = {"90000ms": 90, "300": 300, "400s": 400, "5m": 300, "1.5h": 5400, "1h30m": 5400}
        cases |= {"2 hours 5 min": 7500, ".5d": 43200, "365d": 365 * 86400, "0": 0}
        for text, seconds in cases.items():
            with self.subTest(text):
                began = time.monotonic()
                left = self.json("show", self.submit("a", "", "--delay", text))["due_in_ms"] / 1000
                self.assertAlmostEqual(left, seconds, delta=time.monotonic() - began + 0.002)

    def test_a_mistake_is_explained_and_does_nothing(self):
        cases = {
            "": "COMMAND must be",
            "statz": "COMMAND must be",
            "stats now": "too many",
            "stats --verbose": "argument 3 is not a known option",
            "list failed": "due, claimed, delayed or set_aside",
            "list --limit": "needs a value",
            "list --limit 0": "--limit takes",
            "list --handler=": "1 to 63 bytes",
            "show": "ID is missing",
            "show 1 2": "too many",
            "show 1 --json --payload": "either",
            "submit": "HANDLER is missing",
            "submit a b c": "too many",
            "submit a -hello": "argument 4 is not a known option",
            f"submit {'x' * 64} b": "1 to 63 bytes",
            "requeue": "ID is missing",
            "requeue 1 --all": "either",
            "requeue --all --handler a": "--handler does not go with requeue",
            "remove --all": "--all does not go with remove",
        }
        for text in ("0", "+1", "1x", "0x1", str(2**63), str(2**64 + 1)):
            cases[f"requeue 1 {text}"] = "an ID is a number"
        for text in ("", ".", "s", "-1s", "1M", "1h30", "1e3s", "inf", "1.2.3s", "366d", "9" * 400):
            cases[f"submit a b --delay={text}"] = "--delay takes"
        for arguments, words in cases.items():
            with self.subTest(arguments):
                run = self.spill(*arguments.split(), status=USAGE)
                self.assertIn(words, run.stderr.decode())
                self.assertEqual((run.stdout, list(self.dir.iterdir())), (b"", []))
        self.assertIn(b"RINGPOOL_SPILL_STORE", self.bare("stats", status=USAGE).stderr)
        self.assertIn(b"sqlite:PATH", self.bare("jobs.db", "stats", status=FAILED).stderr)

    def test_a_misplaced_address_is_neither_shown_nor_stored(self):
        address = "redis://user:s3cret@127.0.0.1:0/jobs"  # no such port, so it opens nothing
        self.submit("a", "b")
        self.env["RINGPOOL_SPILL_STORE"] = self.store
        lines = [[address], [address[1:], "stats"], [self.store, address]]
        lines += [["stats", f"-s{address}"]]
        lines += [["stats", f"--{name}={address}"] for name in ("store", "json", "limit", "delay")]
        lines += [[self.store, name, address] for name in ("stats", "list", "show", "remove")]
        lines += itertools.permutations([address, "submit", "mail"])
        for arguments in lines:
            with self.subTest(arguments):
                command = [COMMAND, *arguments]
                run = subprocess.run(command, env=self.env, input=b"", capture_output=True)
                self.assertIn(run.returncode, (FAILED, USAGE))
                self.assertNotIn(b"s3cret", run.stdout + run.stderr)
        self.assertEqual(self.counts(), {"due": 1})

    def test_the_largest_payload_is_stored_and_a_larger_one_is_refused(self):
        largest = random.Random(1).randbytes(MAX_PAYLOAD)
        run = self.spill("submit", "a", input=largest + b"x", status=USAGE)
        self.assertIn(b"at most 16777216 bytes", run.stderr)
        job = self.submit("a", input=largest)
        self.assertTrue(self.spill("show", job, "--payload").stdout == largest)
        self.assertEqual(self.ids(), [job])


class Text(Case):
    ESCAPED = {
        b"\x1b]0;title\x07\x1b[2J": rb"\x1b]0;title\x07\x1b[2J",
        b"a\r\n\t\0\x7f\\n": rb"a\r\n\t\x00\x7f\\n",
        "\x9b\x85".encode(): rb"\xc2\x9b\xc2\x85",
        "\u202e\u2066\u061c".encode(): rb"\xe2\x80\xae\xe2\x81\xa6\xd8\x9c",
        "\u2028\u200b\U000e0041".encode(): rb"\xe2\x80\xa8\xe2\x80\x8b\xf3\xa0\x81\x81",
        b"\x9b\xc0\x9b\xed\xa0\x80\xe2\x80": rb"\x9b\xc0\x9b\xed\xa0\x80\xe2\x80",
        "Zoë日本e\u0301🙂".encode(): "Zoë日本e\u0301🙂".encode(),
    }

    def test_the_answers_read_well(self):
        job = self.submit("send mail", "x" * 50, "--delay", "49h30m")
        self.assertEqual(
            self.spill("stats").stdout.decode(),
            "due         0\nclaimed     0\ndelayed     1\nset_aside   0\noldest due  -\n",
        )
        self.assertEqual(
            self.spill("show", job).stdout.decode(),
            f"id        {job}\nstate     delayed\ndue in    2d1h\nhandler   send mail\n"
            f"attempts  0\nsize      50\npayload   {'x' * 50}\n",
        )
        row = self.spill("list").stdout
        cells = [job, "delayed", r"send\x20mail", "0", "0", "2d1h", "50", "x" * 40 + "..."]
        self.assertEqual(row.decode().split(), cells)
        self.assertRegex(self.on_terminal("list").removesuffix(row), rb"^ID +STATE .* PAYLOAD\n$")
        self.submit("a", "b")
        self.assertRegex(self.spill("stats").stdout, rb"oldest due  \d+(ms|s|m\d+s)\n")

    def test_no_name_or_payload_steers_a_terminal(self):
        for raw, escaped in self.ESCAPED.items():
            with self.subTest(raw):
                named = self.submit(raw.replace(b"\0", b""), "")
                job = self.submit("a", input=raw)
                name = escaped.replace(rb"\x00", b"")
                self.assertIn(b"handler   %s\n" % name, self.on_terminal("show", named))
                self.assertIn(b"payload   %s\n" % escaped, self.on_terminal("show", job))
                self.assertEqual(self.on_terminal("show", job, "--payload"), escaped + b"\n")
        for listing, heading in ((self.on_terminal("list"), 1), (self.spill("list").stdout, 0)):
            self.assertEqual(listing.count(b"\n"), 2 * len(self.ESCAPED) + heading)
            self.assertTrue(listing.decode().replace("\n", "").isprintable(), listing)

    def test_only_ascii_is_printed_in_another_locale(self):
        job = self.submit("a", "Ûber")  # its second byte is a C1 control
        self.env["LC_ALL"] = "C"
        self.assertEqual(self.on_terminal("show", job, "--payload"), rb"\xc3\x9bber" + b"\n")

    def test_json_has_text_for_utf8_and_base64_for_the_rest(self):
        edges = [*range(0x100), 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
        texts = ["".join(map(chr, edges)).encode()]
        others = [b"\x80", b"a\xc3", b"\xc3aa", b"\xc1\xbf", b"\xe0\x9f\xbf", b"\xed\xbf\xbf"]
        others += [b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80", b"\xf8\x90\x80\x80"]
        for payload in texts + others:
            self.submit("a", input=payload)
        jobs = self.json("list")
        self.assertEqual([bytes_of(job, "payload") for job in jobs], texts + others)
        self.assertEqual(["payload" in job for job in jobs], [True] + [False] * len(others))
        self.assertRegex(self.spill("list", "--json").stdout, rb"\A[ -~\n]+\Z")


class Streams(Case):
    def unread_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        return self.enterContext(open(writer, "wb"))

    def test_a_full_disk_is_reported(self):
        job, full = self.submit("a", "x" * 100_000), self.enterContext(open("/dev/full", "wb"))
        for line in ("--help", "stats", "list --json", f"show {job} --payload", f"remove {job}"):
            with self.subTest(line):
                run = self.spill(*line.split(), stdout=full, status=OUTPUT_LOST)
                self.assertIn(b"standard output: No space left", run.stderr)
        self.assertEqual(self.ids(), [])

    def test_a_listing_ends_quietly_when_its_reader_has_gone(self):
        self.submit("a", "b")
        self.spill("list", stdout=self.unread_pipe(), status=-signal.SIGPIPE)

    def test_an_id_that_cannot_be_printed_goes_to_standard_error(self):
        for output in ({"stdout": self.unread_pipe()}, {"preexec_fn": lambda: os.close(1)}):
            run = self.spill("submit", "a", "b", status=OUTPUT_LOST, **output)
            self.assertIn(f"job {self.ids()[-1]} is stored", run.stderr.decode())

    def test_input_that_cannot_be_read_is_not_an_empty_payload(self):
        run = self.spill("submit", "a", preexec_fn=lambda: os.close(0), status=FAILED)
        self.assertIn(b"standard input", run.stderr)
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_a_job_that_the_store_cannot_take_is_reported(self):
        def small_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        job = self.submit("a", "b")
        run = self.spill("submit", "a", input=bytes(2 << 20), preexec_fn=small_files, status=FAILED)
        self.assertRegex(run.stderr, rb"(?s)File too large.*job \d+ is not stored")
        self.assertEqual((run.stdout, self.ids()), (b"", [job]))


if __name__ == "__main__":
    unittest.main()
