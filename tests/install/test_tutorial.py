"""Builds each step of the tutorial as its reader does, and checks what the step teaches.

A request for a named pipe is blocking work that lasts exactly as long as a test wants.
"""

import functools
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from installed import ENV, HANG, SOURCE, STRICT, TOP, Case, run

PAGE = (SOURCE / "docs/tutorial.md").read_text()
STEPS = re.findall(r"(?ms)^```(?:c|diff)\n(.*?)^```$", PAGE)
BUILD_COMMAND = re.search(r"(?m)^\$ (cc .*)", PAGE)[1]
PATCH_COMMAND = re.search(r"`(patch .*?)`", PAGE)[1].split()
WORKERS, QUEUE = 4, 4


@functools.cache
def built(step):
    """Returns a folder with that step's lines.c and lines."""
    folder = Path(tempfile.mkdtemp(dir=TOP))
    if step == 1:
        (folder / "lines.c").write_text(STEPS[0])
    else:
        (folder / "lines.c").write_text((built(step - 1) / "lines.c").read_text())
        (folder / "step.diff").write_text(STEPS[step - 1])
        said = run(*PATCH_COMMAND, cwd=folder)
        assert said == "patching file lines.c\n", said  # no offset and no fuzz
    run("sh", "-c", f"{BUILD_COMMAND} {shlex.join(STRICT)}", cwd=folder)
    return folder


def keep_to_one_cpu():
    """The server then has one home, so a fiber that blocked would stop every client."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def answer(client):
    return b"".join(iter(lambda: client.recv(1 << 16), b"")).decode()


class Tutorial(Case):
    def setUp(self):
        super().setUp()
        self.write("three", "1\n2\n3\n")
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it hangs"))
        signal.alarm(HANG)  # opening a pipe has no timeout of its own
        self.addCleanup(signal.alarm, 0)

    def launch(self, step, *arguments):
        process = subprocess.Popen(
            [built(step) / "lines", *arguments],
            cwd=self.folder,
            env=ENV,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=keep_to_one_cpu,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def ending(self, process):
        out, errors = process.communicate(timeout=HANG)
        return process.returncode, out, errors

    def start(self, step):
        server = self.launch(step, "0")
        self.port = int(server.stderr.readline().removeprefix("lines: listening on 127.0.0.1:"))
        return server

    def send(self, text):
        client = self.enterContext(socket.create_connection(("127.0.0.1", self.port), HANG))
        client.sendall(text.encode())
        return client

    def ask(self, name):
        return answer(self.send(name + "\n"))

    def hold(self, name):
        """Returns once the server is blocked in a request. Call the result to get its answer."""
        os.mkfifo(self.folder / name)
        client = self.send(name + "\n")
        pipe = self.enterContext(open(self.folder / name, "w"))

        def finish():
            with pipe:
                pipe.write("1\n2\n")
            return answer(client)

        return finish

    def overload(self):
        """Leaves every worker blocked, and returns their requests."""
        held = [self.hold(f"slow{i}") for i in range(WORKERS)]
        excess = [self.send("three\n") for _ in range(QUEUE + 2)]
        self.assertEqual([answer(client) for client in excess], ["busy\n"] * len(excess))
        return held

    def metrics(self):
        found = re.findall(r'(?m)^ringpool_(\w+)\{.*"tasks"\} (\d+)$', self.ask("/metrics"))
        return {name: int(value) for name, value in found}

    def test_there_are_six_steps(self):
        self.assertEqual(len(STEPS), 6)

    def test_the_diffs_apply_with_spaces_for_tabs_and_no_last_newline(self):
        self.write("lines.c", STEPS[0].expandtabs(4))
        for diff in STEPS[1:]:
            self.write("step.diff", diff.expandtabs(4).rstrip())
            self.here(*PATCH_COMMAND)
        words = [(folder / "lines.c").read_text().split() for folder in (self.folder, built(6))]
        self.assertEqual(*words)

    def test_a_terminal_does_not_stop_the_clients_in_the_background(self):
        server = self.start(5)
        ask, silent = (re.search(rf"(?m)^\$ ({start}.*)", PAGE)[1] for start in ("ask", "socat"))
        script = f"""{ask}
            {silent} silent=$!
            ask three & wait $! && kill {server.pid} && wait $silent"""
        screen, terminal = map(self.enterContext, (open(fd, "r+b", 0) for fd in os.openpty()))
        shell = ["setsid", "-wc", "bash", "-mc", script.replace(":7000", f":{self.port}")]
        subprocess.run(shell, stdin=terminal, stdout=terminal, stderr=terminal, check=True)
        self.assertEqual(screen.readline(), b"3\r\n")

    def test_1_a_task_gives_its_result_or_its_error(self):
        self.assertEqual(self.ending(self.launch(1, "three")), (0, "3\n", ""))
        for name, cause in ("four", "No such file or directory"), (".", "Is a directory"):
            self.assertEqual(self.ending(self.launch(1, name)), (1, "", f"lines: {name}: {cause}\n"))

    def test_2_a_silent_client_holds_up_nobody(self):
        for step in range(2, 7):
            with self.subTest(step=step):
                self.start(step)
                silent, halfway = self.send(""), self.send("thr")
                self.assertEqual(self.ask("three"), "3\n")
                silent.sendall(b"three\r\n")
                halfway.sendall(b"ee")
                halfway.shutdown(socket.SHUT_WR)
                self.assertEqual((answer(silent), answer(halfway)), ("3\n", "3\n"))

    def test_2_mistakes_are_named(self):
        self.start(2)
        self.assertEqual(self.ask("four"), "error: No such file or directory\n")
        self.assertEqual(self.ask("../secret"), "error: Permission denied\n")
        self.assertEqual(answer(self.send("x" * 1023)), "error: File name too long\n")
        for port, cause in (str(self.port), "Address already in use"), ("7k", "is not a port"):
            status, _, errors = self.ending(self.launch(2, port))
            self.assertGreater(status, 0)
            self.assertIn(cause, errors)

    def test_3_blocking_work_holds_up_nobody(self):
        for step in range(3, 7):
            with self.subTest(step=step):
                self.start(step)
                finish = self.hold(f"slow{step}")
                self.assertEqual(self.ask("three"), "3\n")
                self.assertEqual(finish(), "2\n")

    def test_4_the_excess_is_told_busy_and_the_rest_are_served(self):
        self.start(4)
        self.assertEqual([finish() for finish in self.overload()], ["2\n"] * WORKERS)

    def test_5_a_stop_drops_idle_clients_and_lets_requests_finish(self):
        for step, number in (5, signal.SIGTERM), (6, signal.SIGINT):
            with self.subTest(step=step):
                server = self.start(step)
                silent, halfway = self.send(""), self.send("thr")
                finish = self.hold(f"slow{step}")  # the one home has seen to those two by now
                server.send_signal(number)
                self.assertEqual(answer(silent), "")
                halfway.sendall(b"ee\n")
                self.assertEqual((answer(halfway), finish()), ("3\n", "2\n"))
                self.assertEqual(self.ending(server), (0, "", ""))

    def test_6_the_metrics_count_what_happened(self):
        self.start(6)
        held = self.overload()
        during = self.metrics()
        self.assertEqual(during["refused_total"] + during["shed_total"], QUEUE + 2)
        self.assertGreaterEqual(during["shed_total"], QUEUE)
        self.assertEqual(during["ran_total"], 0)
        self.assertEqual([finish() for finish in held], ["2\n"] * WORKERS)
        self.assertEqual(self.metrics()["ran_total"], WORKERS)
