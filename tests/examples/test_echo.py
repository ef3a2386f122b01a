"""ringpool-echo, as its clients meet it."""

import contextlib
import random
import resource
import select
import signal
import socket
import struct
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from servers import HANG, LONG_REPLY_TIMEOUT, ServerCase, read_to_end, wait_until

MIB = 1 << 20
NOISE = random.Random(1).randbytes(MIB)
FLOOD_LIMIT = 256 * MIB  # far above what the kernel's buffers hold


def noise(size):
    return (NOISE * (size // MIB + 1))[:size]


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


class Echo(ServerCase):
    program = "ringpool-echo"

    def exchange(self, client):
        client.sendall(b"x")
        self.assertEqual(client.recv(2), b"x")
        return client

    def flood(self, client):
        """Sends without reading, until the server takes no more. Returns how many bytes."""
        sent = client.send(NOISE)
        client.recv(1, socket.MSG_PEEK)  # the reply has begun
        while select.select([], [client], [], 0.1)[1]:
            sent += client.send(NOISE[sent % MIB :])
            self.assertLess(sent, FLOOD_LIMIT)
        return sent

    def socat(self, data):
        command = ["socat", "-t", str(HANG), "-", f"TCP:{self.server.host}:{self.server.port}"]
        return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout

    def test_many_clients_each_get_their_own_bytes(self):
        self.start("--workers", 3)
        inputs = [b"", b"hello\r\n", *(random.Random(n).randbytes(n * MIB // 3) for n in range(12))]
        with ThreadPoolExecutor(len(inputs)) as clients:
            self.assertTrue(list(clients.map(self.socat, inputs)) == inputs)

    @unittest.skipUnless(has_ipv6(), "no IPv6 loopback")
    def test_ipv6(self):
        self.assertEqual(self.start("--bind", "::1").host, "::1")
        self.exchange(self.connect())

    def test_a_client_that_does_not_read_is_slowed_down_and_loses_nothing(self):
        server = self.start("--workers", 1)
        other = self.exchange(self.connect())
        before = server.memory()
        client = self.connect()
        sent = self.flood(client)
        self.exchange(other)
        if not server.is_sanitized():  # the home's 4 MiB of buffers, and as much held back
            self.assertLess(server.memory() - before, 10 * MIB)
        client.shutdown(socket.SHUT_WR)
        self.assertTrue(read_to_end(client) == noise(sent))

    def test_clients_that_leave_in_the_middle_of_a_reply_leave_nothing_behind(self):
        server = self.start("--workers", 1)
        sockets = server.sockets()

        def come_and_go(count):
            for n in range(count):
                with server.connect() as client:
                    client.send(NOISE[: MIB // 8])
                    client.recv(1)
                    if n % 3 == 1:
                        client.shutdown(socket.SHUT_WR)
                    if n % 3 == 2:
                        linger = struct.pack("ii", 1, 0)
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            wait_until(lambda: server.sockets() == sockets, "the sockets are closed")
            return server.memory()

        warm = come_and_go(150)
        grown = come_and_go(900) - warm
        if not server.is_sanitized():  # a buffer for each would be 14 MiB
            self.assertLess(grown, 5 * MIB)
        self.exchange(self.connect())

    def test_silent_clients_time_out(self):
        self.start("--idle-timeout", 0.05)
        began = time.monotonic()
        self.assertEqual(read_to_end(self.connect()), b"")
        self.assertGreaterEqual(time.monotonic() - began, 0.05)

    def test_a_long_reply_is_not_silence(self):
        self.start("--idle-timeout", LONG_REPLY_TIMEOUT)
        client, data, parts = self.connect(), noise(48 * MIB), []
        with client.makefile("rb") as reader, ThreadPoolExecutor() as threads:
            threads.submit(client.sendall, data)
            self.read_through_idle_timeout(
                lambda: parts.append(reader.read(MIB if len(parts) < 48 else 0))
            )
            parts.append(reader.read(len(data) - sum(map(len, parts))))
        self.assertTrue(b"".join(parts) == data)

    def test_clients_that_never_read_time_out(self):
        server = self.start("--idle-timeout", 0.2)
        sockets = server.sockets()
        client = self.connect()
        with contextlib.suppress(ConnectionError):
            self.flood(client)
        wait_until(lambda: server.sockets() == sockets, "the socket is closed")

    def test_clients_past_the_limit_wait_for_their_turn(self):
        self.start("--max-connections", 2)
        first, second = (self.exchange(self.connect()) for _ in range(2))
        third = self.connect()
        third.sendall(b"3")
        for _ in range(20):
            self.exchange(second)
        self.assertEqual(select.select([third], [], [], 0)[0], [])
        first.close()
        self.assertEqual(third.recv(1), b"3")

    def test_it_outlives_a_lack_of_descriptors(self):
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

        server = self.start("--workers", 1, "--max-connections", 100, preexec_fn=few_descriptors)
        clients = [self.connect() for _ in range(40)]
        wait_until(lambda: "Too many open files" in server.errors(), "it says so")
        for client in clients:
            self.exchange(client).close()

    def test_an_idle_connection_costs_under_1_kib(self):
        count = 800
        server = self.start("--workers", 1)
        if server.is_sanitized():
            self.skipTest("a sanitizer's memory would be counted")
        first = self.connect()
        for _ in range(1000):  # touches each of the buffers that all connections share
            self.exchange(first)
        before = server.memory()
        for _ in range(count):
            self.exchange(self.connect())
        self.assertLess((server.memory() - before) / count, 1024)

    def test_a_stop_signal_closes_idle_connections_and_exits(self):
        for number in signal.SIGTERM, signal.SIGINT:
            server = self.start("--idle-timeout", 0)
            client = self.exchange(self.connect())
            self.assertEqual(server.stop(number), 0, server.errors())
            self.assertEqual(client.recv(1), b"")

    def test_a_stop_in_the_middle_of_a_reply_lets_it_finish(self):
        server = self.start()
        idle, client = self.exchange(self.connect()), self.connect()
        self.flood(client)
        under_way = sum(server.unsent())
        server.process.terminate()
        self.assertEqual(idle.recv(1), b"")
        reply = read_to_end(client)  # not a reset, although it has left input unanswered
        self.assertGreater(len(reply), under_way)
        self.assertTrue(reply == noise(len(reply)))
        client.close()
        self.assertEqual(server.wait(), 0, server.errors())

    def test_a_stop_does_not_wait_for_a_client_that_never_reads(self):
        server = self.start("--idle-timeout", 0.3)
        with contextlib.suppress(ConnectionError):
            self.flood(self.connect())
        self.assertEqual(server.stop(), 0, server.errors())

    def test_sigusr1_prints_the_report(self):
        server = self.start()
        client = self.exchange(self.connect())
        self.assertIn("recv_stream", server.report())
        self.exchange(client)


if __name__ == "__main__":
    unittest.main()
