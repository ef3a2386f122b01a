"""ringpool-proxy, between clients and upstream servers on loopback."""

import contextlib
import os
import re
import resource
import select
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from httpd import MIB, noise
from ports import reserved_port
from proxy import Plain, Tls, make_certificate, use_hosts
from servers import EXAMPLES, HANG, Server, ServerCase, wait_until
from test_echo import has_ipv6

HAS_TLS = os.environ.get("RINGPOOL_PROXY_TLS") != "false"
needs_httpd = unittest.skipUnless((EXAMPLES / "ringpool-httpd").exists(), "no ringpool-httpd")
DATA = noise(4 * MIB)


def setUpModule():
    global FOLDER, CERT, KEY, CONTEXT
    FOLDER = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="ringpool-")))
    CERT, KEY = make_certificate(FOLDER, "proxy")
    CONTEXT = ssl.create_default_context(cafile=CERT)
    (FOLDER / "data").write_bytes(DATA)


def is_readable(sock):
    return bool(select.select([sock], [], [], 0)[0])


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, timeout=HANG, **options)


class Case(ServerCase):
    """The test is also the upstream server. Afterwards the proxy must have closed its sockets."""

    program = "ringpool-proxy"
    tls = False

    def listen(self, host="127.0.0.1", port=0, **options):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, **options)
        self.listener = self.enterContext(listener)
        self.listener.settimeout(HANG)
        return self.listener.getsockname()[1]

    def proxy(self, *options, target=None, **popen):
        target = target or f"127.0.0.1:{self.listen()}"
        certificate = ["--cert", CERT, "--key", KEY] if self.tls else []
        server = self.start("--workers", 2, *certificate, *options, target, **popen)
        self.baseline = server.sockets()
        self.addCleanup(self.await_baseline, server, self.baseline)
        return server

    def await_baseline(self, server, count):
        if server.process.returncode is None:
            wait_until(lambda: server.sockets() == count, "the sockets are closed")

    def connect(self):
        """Without a timeout, so that a prompt reset is left for the first receive to report."""
        return self.enterContext(socket.create_connection((self.server.host, self.server.port)))

    def client(self, context=None):
        connected = self.connect()
        return Tls(connected, context or CONTEXT) if self.tls else Plain(connected)

    def accept(self):
        return Plain(self.enterContext(self.listener.accept()[0]))

    def pair(self, **options):
        return self.client(**options), self.accept()

    def exchange(self, client, upstream):
        for sender, receiver in (client, upstream), (upstream, client):
            sender.send(b"x")
            self.assertEqual(receiver.recv(), b"x")

    def flood(self, sender):
        """Sends to a peer that does not read, until the proxy takes no more."""
        sender.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
        sent = 0
        while select.select([], [sender.socket], [], 0.05)[1]:
            sender.send(DATA[:8192])
            sent += 1
            self.assertLess(sent * 8192, 64 * MIB)
        return DATA[:8192] * sent

    def assert_reset(self, end):
        with self.assertRaises(ConnectionResetError):
            end.read_to_end()

    def assert_turned_away(self, complaint):
        with self.assertRaises(ConnectionError):
            self.client().read_to_end()
        self.assertIn(complaint, self.server.errors())


class Relay(Case):
    """These run again with TLS."""

    def test_large_transfers_go_both_ways_at_once(self):
        self.proxy()
        ends = [*self.pair(), *self.pair()]
        data = [DATA[n:] for n in range(4)]
        with ThreadPoolExecutor(8) as threads:
            sends = [threads.submit(lambda e, d: (e.send(d), e.end()), *x) for x in zip(ends, data)]
            received = list(threads.map(Plain.read_to_end, ends))
        self.assertEqual([send.exception() for send in sends], [None] * 4)
        self.assertTrue(received == [data[1], data[0], data[3], data[2]])

    def test_either_side_can_half_close_and_still_be_answered(self):
        self.proxy()
        for first, second in self.pair(), reversed(self.pair()):
            first.send(b"question")
            first.end()
            self.assertEqual(second.read_to_end(), b"question")
            second.send(b"answer")
            second.end()
            self.assertEqual(first.read_to_end(), b"answer")

    def test_a_stalled_direction_does_not_block_the_other_and_loses_nothing(self):
        self.proxy()
        for sender, deaf in self.pair(), reversed(self.pair()):
            sent = self.flood(sender)
            for _ in range(10):
                deaf.send(b"x")
                self.assertEqual(sender.recv(), b"x")
            with ThreadPoolExecutor() as threads:
                threads.submit(sender.end)
                self.assertTrue(deaf.read_to_end() == sent)

    def test_a_reset_is_passed_on_as_a_reset(self):
        self.proxy()
        for quitter, other in self.pair(), reversed(self.pair()):
            self.exchange(quitter, other)
            quitter.reset()
            self.assert_reset(other)

    def test_so_is_one_that_interrupts_a_send(self):
        self.proxy()
        for quitter, other in self.pair(), reversed(self.pair()):
            self.flood(other)
            quitter.reset()
            self.assert_reset(other)

    def test_silence_resets_both_sides(self):
        self.proxy("--idle-timeout", 0.1)
        began = time.monotonic()
        for end in self.pair():
            self.assert_reset(end)
        self.assertGreaterEqual(time.monotonic() - began, 0.1)

    def test_a_stop_closes_idle_connections_and_lets_a_reply_finish(self):
        server = self.proxy("--idle-timeout", 0)
        (idle, idle_upstream), (client, upstream) = self.pair(), self.pair()
        self.exchange(client, upstream)
        server.process.terminate()
        self.assertEqual(idle_upstream.read_to_end(), b"")
        idle_upstream.end()
        self.assertEqual(idle.read_to_end(), b"")
        idle.socket.close()

        self.assertEqual(upstream.read_to_end(), b"")
        client.send(b"too late")  # left unread, it would turn the close into a reset
        with ThreadPoolExecutor() as threads:
            threads.submit(lambda: (upstream.send(DATA), upstream.end()))
            self.assertTrue(client.read_to_end() == DATA)
        client.socket.close()
        self.assertEqual(server.wait(), 0, server.errors())

    def test_a_stop_lets_an_upload_finish(self):
        server = self.proxy()
        (idle, idle_upstream), (client, upstream) = self.pair(), self.pair()
        self.exchange(idle, idle_upstream)
        client.send(b"x")
        self.assertEqual(upstream.recv(), b"x")
        server.process.terminate()
        self.assertEqual(idle_upstream.read_to_end(), b"")  # so the stop has begun
        idle_upstream.end()
        idle.socket.close()

        with ThreadPoolExecutor() as threads:
            threads.submit(lambda: (client.send(DATA), client.end()))
            self.assertTrue(upstream.read_to_end() == DATA)
        upstream.send(b"stored")
        upstream.end()
        self.assertEqual(client.read_to_end(), b"stored")
        client.socket.close()
        self.assertEqual(server.wait(), 0, server.errors())

    @needs_httpd
    def test_curl_and_wrk_reach_httpd(self):
        httpd = Server("ringpool-httpd", "--workers", 1, FOLDER)
        self.addCleanup(self.require_clean_exit, httpd)
        port = self.proxy(target=f"localhost:{httpd.port}").port
        url = f"{'https' if self.tls else 'http'}://127.0.0.1:{port}"
        with ThreadPoolExecutor() as threads:
            load = threads.submit(run, "wrk", "-t1", "-c8", "-d1s", f"{url}/_ping", text=True)
            twice = [f"{url}/data"] * 2
            curl = run("curl", "-q", "--noproxy", "*", "-sS", "--cacert", CERT, *twice)
        self.assertTrue(curl.stdout == DATA * 2, curl.stderr)
        self.assertRegex(load.result().stdout, r"\d+ requests in")
        self.assertNotRegex(load.result().stdout, r"Non-2xx|(connect|read|write) [1-9]")


@unittest.skipUnless(HAS_TLS, "built without OpenSSL")
class RelayWithTls(Relay):
    tls = True

    def s_client(self, *options):
        command = ["openssl", "s_client", "-CAfile", CERT, "-verify_return_error", "-brief"]
        process = subprocess.Popen(
            [*command, "-connect", f"127.0.0.1:{self.server.port}", *options],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_s_client_can_change_its_keys(self):
        self.proxy()
        client, upstream = self.s_client("-tls1_3"), self.accept()
        client.stdin.write(b"K\n")
        self.assertIn(b"KEYUPDATE\n", iter(client.stderr.readline, b""))
        client.stdin.write(b"hello\n")
        self.assertEqual(upstream.recv(), b"hello\n")
        upstream.send(b"again\n")
        self.assertEqual(client.stdout.readline(), b"again\n")
        client.stdin.close()
        self.assertEqual(upstream.read_to_end(), b"")

    def test_a_renegotiation_ends_the_connection(self):
        server = self.proxy()
        client, upstream = self.s_client("-tls1_2"), self.accept()
        client.stdin.write(b"R\n")
        self.assert_reset(upstream)
        self.assertIn("renegotiate", server.errors())

    def test_tls_1_2_can_half_close(self):
        context = ssl.create_default_context(cafile=CERT)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        self.proxy()
        client, upstream = self.pair(context=context)
        client.end()
        self.assertEqual(upstream.read_to_end(), b"")
        upstream.send(b"answer")
        upstream.end()
        self.assertEqual(client.read_to_end(), b"answer")

    def test_an_end_without_close_notify_is_not_clean(self):
        self.proxy()
        client, upstream = self.pair()
        client.socket.shutdown(socket.SHUT_WR)
        self.assert_reset(upstream)

    def test_one_clients_tls_errors_do_not_touch_another(self):
        server = self.proxy("--workers", 1)
        good = self.pair()
        stranger = Plain(self.connect())
        stranger.send(b"GET / HTTP/1.1\r\n\r\n")
        self.assert_reset(stranger)
        self.assertIn("TLS: http request", server.errors())
        self.exchange(*good)

        broken, upstream = self.pair()
        broken.socket.sendall(b"\x17\x03\x03\x00\x20" + bytes(32))
        self.assert_reset(upstream)
        self.assertIn("bad record mac", server.errors())
        self.exchange(*good)

    def test_a_handshake_that_trickles_runs_out_of_time(self):
        self.proxy("--connect-timeout", 0.1, "--idle-timeout", 0)
        with self.assertRaises(ConnectionError):
            client = self.connect()
            client.sendall(b"\x16\x03\x01\x10\x00")  # a record of 4,096 bytes begins
            for _ in range(4000):
                if select.select([client], [], [], 0.01)[0]:
                    client.recv(1)
                client.sendall(b"\0")
        self.assertFalse(is_readable(self.listener))

    def test_a_stalled_handshake_holds_up_neither_a_permit_nor_a_stop(self):
        server = self.proxy("--max-upstream", 1, "--connect-timeout", 0)
        self.connect().sendall(b"\x16")
        client, upstream = self.pair()
        client.reset()
        self.assert_reset(upstream)
        self.assertEqual(server.stop(signal.SIGINT), 0, server.errors())


class Limits(Case):
    def test_one_direction_that_moves_keeps_a_connection_alive(self):
        self.proxy("--idle-timeout", 1)
        download, upload, past_a_stall = self.pair()[::-1], self.pair(), self.pair()
        self.flood(past_a_stall[1])

        def move():
            for sender, receiver in download, upload, past_a_stall:
                sender.send(b"x")
                self.assertEqual(receiver.recv(), b"x")

        move()
        silent, _ = self.pair()
        while not select.select([silent.socket], [], [], 0.02)[0]:
            move()
        move()
        self.assert_reset(silent)

    def test_a_client_that_never_reads_times_out(self):
        server = self.proxy("--idle-timeout", 0.1)
        with self.assertRaises(ConnectionError):
            _, upstream = self.pair()
            for _ in range(64):
                upstream.send(DATA)
        self.await_baseline(server, self.baseline)

    def test_clients_past_the_upstream_limit_wait_for_their_turn(self):
        server = self.proxy("--max-upstream", 2)
        first, second = self.pair(), self.pair()
        self.client().send(b"3")
        wait_until(lambda: server.sockets() == self.baseline + 5, "the third is accepted")
        for _ in range(20):
            self.exchange(*second)
        self.assertFalse(is_readable(self.listener))
        first[0].reset()
        self.assertEqual(self.accept().recv(), b"3")

    def test_a_stop_turns_away_those_that_wait(self):
        server = self.proxy("--max-upstream", 1)
        _, upstream = self.pair()
        waiting = self.client()
        wait_until(lambda: server.sockets() == self.baseline + 3, "the second is accepted")
        server.process.terminate()
        self.assert_reset(waiting)
        upstream.end()
        self.assertEqual(server.wait(), 0, server.errors())

    def test_a_refused_connect_resets_the_client_and_returns_the_permit(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        self.proxy("--max-upstream", 1, target=f"127.0.0.1:{closed.getsockname()[1]}")
        for _ in range(2):
            self.assert_turned_away("Connection refused")

    def test_a_connect_runs_out_of_time(self):
        port = self.listen(backlog=0)
        self.enterContext(socket.create_connection(("127.0.0.1", port)))
        wait_until(lambda: is_readable(self.listener), "the backlog is full")
        self.proxy("--connect-timeout", 0.05, target=f"127.0.0.1:{port}")
        self.assert_turned_away("timed out")

    @contextlib.contextmanager
    def limited(self, what, value):
        before = resource.prlimit(self.server.process.pid, what)
        resource.prlimit(self.server.process.pid, what, (value, before[1]))
        yield
        resource.prlimit(self.server.process.pid, what, before)

    def test_it_outlives_a_lack_of_descriptors(self):
        server = self.proxy("--workers", 1)
        old = self.pair()
        self.exchange(*old)
        used = {int(fd.name) for fd in (server.proc / "fd").iterdir()}
        room_for_one = min(set(range(len(used) + 1)) - used) + 1
        with self.limited(resource.RLIMIT_NOFILE, room_for_one):
            self.assert_turned_away("Too many open files")
            self.exchange(*old)
        self.exchange(*self.pair())

    def test_it_outlives_a_lack_of_stacks(self):
        server = self.proxy("--workers", 1)
        if server.is_sanitized():
            self.skipTest("a sanitizer does not outlive a lack of address space")
        old = self.pair()
        self.exchange(*old)
        mapped = 1024 * int(re.search(r"VmSize:\s*(\d+)", server.read("status"))[1])
        with self.limited(resource.RLIMIT_AS, mapped), self.assertRaises(ConnectionError):
            for _ in range(400):  # until the spare stacks are used up
                client = self.client()
                if self.listener in select.select([client.socket, self.listener], [], [], HANG)[0]:
                    self.accept().send(b"x")
                client.recv()
        self.assertIn("stack", server.errors())
        self.exchange(*old)


class Names(Case):
    @unittest.skipUnless(has_ipv6(), "no IPv6 loopback")
    def test_ipv6(self):
        self.proxy("--bind", "::1", target=f"[::1]:{self.listen('::1')}")
        self.exchange(*self.pair())

    def test_each_address_of_a_name_is_tried(self):
        hosts = FOLDER / "hosts"
        hosts.write_text("127.0.0.1 localhost\n127.0.0.2 localhost\n")
        popen = {"preexec_fn": lambda: use_hosts(hosts), "env": os.environ | {"RESOLV_MULTI": "on"}}
        for serving in "127.0.0.1", "127.0.0.2":
            holder = self.enterContext(reserved_port(""))  # on every address: the other refuses
            port = self.listen(serving, holder.getsockname()[1])
            try:
                self.proxy(target=f"localhost:{port}", **popen)
            except subprocess.SubprocessError:
                self.skipTest("no user namespaces")
            self.exchange(*self.pair())


class Mistakes(unittest.TestCase):
    def refuses(self, status, cause, *arguments):
        with self.subTest(cause):
            done = run(EXAMPLES / "ringpool-proxy", "--port", 0, *arguments, text=True)
            self.assertIn(cause, done.stderr)
            self.assertEqual((done.returncode, done.stdout), (status, ""))

    def test_usage(self):
        self.refuses(2, "missing operand")
        for target in "localhost", "[::1]":
            self.refuses(2, "there is no port", target)
        for port in "", "0", "65536", "http":
            self.refuses(2, "from 1 to 65535", f"localhost:{port}")
        self.refuses(2, "there is no host", ":80")
        self.refuses(2, "needs brackets", "::1:80")
        self.refuses(2, "--max-upstream takes", "--max-upstream", 0, "localhost:80")
        self.refuses(2, "--connect-timeout takes", "--connect-timeout", "soon", "localhost:80")
        self.refuses(2, "--cert also needs '--key'", "--cert", CERT, "localhost:80")
        self.refuses(2, "--key also needs '--cert'", "--key", KEY, "localhost:80")

    def test_an_unknown_name(self):
        name = "x" * 64  # too long for a label, so no DNS query can be made of it
        self.refuses(1, f"cannot resolve '{name}'", f"{name}:80")

    def test_certificates(self):
        def refuses(cause, cert, key):
            self.refuses(1, cause, "--cert", cert, "--key", key, "localhost:80")

        if not HAS_TLS:
            refuses("needs OpenSSL", CERT, KEY)
            return
        missing = FOLDER / "missing"
        refuses(f"certificate from '{missing}': No such file", missing, KEY)
        refuses(f"key from '{missing}': No such file", CERT, missing)
        refuses(f"cannot load a PEM certificate from '{KEY}'", KEY, KEY)
        refuses(f"cannot load a PEM key from '{CERT}'", CERT, CERT)
        refuses("does not match", CERT, make_certificate(FOLDER, "other")[1])


if __name__ == "__main__":
    unittest.main()
