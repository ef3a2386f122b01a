"""An example that fails says why on standard error, and exits with a status above 0."""

import os
import socket
import subprocess
import tempfile
import unittest

from servers import EXAMPLES, HANG

SERVERS = {
    "ringpool-echo": [],
    "ringpool-httpd": ["."],
    "ringpool-kv": [],
    "ringpool-proxy": ["127.0.0.1:1"],  # no client comes, so it never connects
    "udp-echo": [],
}
TCP_SERVERS = SERVERS.keys() - {"udp-echo"}
COMMANDS = {
    "burst": [],
    "embed-epoll": [os.devnull],
    "embed-libuv": [os.devnull],
    "hello": [],
    "overload": [],
    "ringpool-outbox": ["sqlite:db", "out"],
    "sizing": [],
    "spawn": [],
} | {name: ["--port", "0", *operands] for name, operands in SERVERS.items()}


def built(names):
    """A build leaves out those whose libraries are missing."""
    return [name for name in names if (EXAMPLES / name).exists()]


class Failures(unittest.TestCase):
    def launch(self, script, program, *arguments):
        """In `script`, "$@" is the command."""
        with tempfile.TemporaryDirectory() as folder:
            command = ["sh", "-c", script, "sh", EXAMPLES / program, *arguments]
            return subprocess.run(
                command, cwd=folder, input="line\n", capture_output=True, text=True, timeout=HANG
            )

    def require_cause(self, cause, script, program, *arguments):
        with self.subTest(program):
            done = self.launch(script, program, *arguments)
            self.assertGreater(done.returncode, 0, done.stderr)
            self.assertRegex(done.stderr, cause)

    def require_cause_from_all(self, cause, script, but=()):
        self.assertIn("hello", built(COMMANDS))
        for program in built(COMMANDS.keys() - but):
            self.require_cause(cause, script, program, *COMMANDS[program])

    def test_output_that_is_full(self):
        cause = "standard output: No space left"
        self.require_cause_from_all(cause, 'exec "$@" >/dev/full', but=TCP_SERVERS)

    def test_a_tcp_server_warns_of_full_output_and_goes_on(self):
        full = self.enterContext(open("/dev/full", "wb"))
        for program in built(TCP_SERVERS):
            command = [EXAMPLES / program, *COMMANDS[program]]
            with subprocess.Popen(command, stdout=full, stderr=subprocess.PIPE) as server:
                warned = any(b"standard output: No space left" in line for line in server.stderr)
                server.terminate()
                self.assertTrue(warned, program)
                self.assertEqual(server.wait(HANG), 0, program)

    def test_output_that_is_closed(self):
        self.require_cause_from_all("standard output: Bad file descriptor", 'exec "$@" >&-')

    def test_help_that_cannot_be_printed(self):
        for program in built(["ringpool-echo", "ringpool-outbox", "sizing"]):
            self.require_cause("No space left", 'exec "$@" >/dev/full', program, "--help")

    def test_input_that_is_closed(self):
        for program in built(["ringpool-outbox"]):
            cause = "standard input: Bad file descriptor"
            self.require_cause(cause, 'exec "$@" <&-', program, *COMMANDS[program])

    def test_an_unknown_driver(self):
        self.require_cause_from_all("RINGPOOL_DRIVER", 'RINGPOOL_DRIVER=kqueue exec "$@"')

    def test_an_unknown_option(self):
        self.require_cause("Usage: sizing", 'exec "$@"', "sizing", "--fast")

    def test_a_port_that_is_taken(self):
        tcp = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        udp = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        for program in built(SERVERS):
            port = (udp if program == "udp-echo" else tcp).getsockname()[1]
            arguments = "--port", str(port), *SERVERS[program]
            self.require_cause("Address (already )?in use", 'exec "$@"', program, *arguments)

    def test_each_descriptor_limit_that_is_too_low(self):
        for program in built(["hello", "embed-epoll", "embed-libuv"]):
            with self.subTest(program):
                for limit in range(6, 64):  # below 6, libuv itself aborts
                    script = f'ulimit -n {limit}; exec "$@"'
                    done = self.launch(script, program, *COMMANDS[program])
                    if done.returncode == 0:
                        break
                    self.assertEqual(done.returncode, 1, limit)
                    self.assertRegex(done.stderr, "file descriptors|Too many open files")
                self.assertEqual(done.returncode, 0)


if __name__ == "__main__":
    unittest.main()
