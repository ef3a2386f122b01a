"""ringpool-kv, as its clients meet it."""

import contextlib
import resource
import signal
import socket
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor

from servers import LONG_REPLY_TIMEOUT, ServerCase, read_to_end, wait_until

MIB = 1 << 20
MAX_LINE, MAX_NAME, MAX_KEYS, MAX_SUBSCRIPTIONS = 1024, 128, 16384, 16
HOMES = 4
BIG = "x" * 1000
FLOOD_LIMIT = 256 * MIB  # far above what the kernel's buffers hold


class Client:
    def __init__(self, connection, reader):
        self.socket, self.reader = connection, reader

    def send(self, *lines):
        self.socket.sendall("".join(f"{line}\n" for line in lines).encode())

    def read(self, count):
        return [self.reader.readline().decode().removesuffix("\r\n") for _ in range(count)]

    def ask(self, *lines):
        self.send(*lines)
        return self.read(len(lines))


class KeyValue(ServerCase):
    program = "ringpool-kv"

    def start(self, *arguments, **popen):
        return super().start("--workers", HOMES, *arguments, **popen)

    def client(self, **options):
        connection = self.connect(**options)
        return Client(connection, self.enterContext(connection.makefile("rb")))

    def subscriber(self, channel):
        client = self.client()
        self.assertEqual(client.ask(f"SUB {channel}"), ["OK"])
        return client

    def converse(self, client, *pairs):
        requests, answers = zip(*pairs)
        self.assertEqual(client.ask(*requests), list(answers))

    def test_commands_in_either_case_with_either_line_end(self):
        self.start()
        self.converse(
            self.client(),
            ("GET a", "NONE"),
            ("set a one\r", "OK"),
            ("Get a\r", "VALUE one"),
            ("GET A", "NONE"),
            ("SET a  två ord ", "OK"),
            ("GET a", "VALUE  två ord "),
            ("SET a ", "OK"),
            ("GET a", "VALUE "),
            ("del a", "OK 1"),
            ("DEL a", "OK 0"),
            ("GET a", "NONE"),
            ("pub news nobody listens", "OK 0"),
        )

    def test_bad_lines_get_a_reason_and_the_connection_goes_on(self):
        self.start()
        unknown = "ERR unknown command: try GET, SET, DEL, SUB or PUB"
        too_long = f"ERR line too long: at most {MAX_LINE} bytes"
        longest = "v" * (MAX_LINE - len("SET a "))
        self.converse(
            self.client(),
            (f"SET a {longest}\r", "OK"),
            ("", unknown),
            ("GETS a", unknown),
            ("GET", "ERR usage: GET key"),
            ("GET a b", "ERR usage: GET key"),
            ("DEL ", "ERR usage: DEL key"),
            ("SET a", "ERR usage: SET key value"),
            ("SUB", "ERR usage: SUB channel"),
            ("PUB news", "ERR usage: PUB channel text"),
            ("SET a b\0c", "ERR line has a NUL byte"),
            ("SUB " + "n" * MAX_NAME, "OK"),
            ("SUB " + "n" * (MAX_NAME + 1), f"ERR name too long: at most {MAX_NAME} bytes"),
            (f"SET a {longest}v", too_long),
            ("x" * MIB + "DEL a", too_long),
            ("GET a", f"VALUE {longest}"),
        )

    def test_a_line_may_come_in_pieces_but_is_not_run_without_its_end(self):
        self.start()
        client = self.client()
        client.socket.sendall(b"GET a\nSET a wh")
        self.assertEqual(client.read(1), ["NONE"])
        client.socket.sendall(b"ole\nSET a ha")
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.reader.read(), b"OK\r\nERR last line has no end\r\n")
        self.assertEqual(self.client().ask("GET a"), ["VALUE whole"])

    def test_pipelined_requests_to_all_homes_are_answered_in_order(self):
        self.start()
        clients = [self.client() for _ in range(2 * HOMES)]
        keys = [[f"{n}.{i}" for i in range(200)] for n in range(len(clients))]

        def write(client, own):
            self.converse(client, *((f"SET {key} ={key}", "OK") for key in own))

        def read(client, others):
            self.converse(client, *((f"GET {key}", f"VALUE ={key}") for key in others))

        with ThreadPoolExecutor(len(clients)) as threads:
            list(threads.map(write, clients, keys))
            list(threads.map(read, clients, reversed(keys)))

    def test_a_full_home_refuses_only_new_keys(self):
        self.start("--workers", 1)
        client = self.client()
        for first in range(0, MAX_KEYS, 1024):
            self.converse(client, *((f"SET {first + i} v", "OK") for i in range(1024)))
        self.converse(
            client,
            ("SET new v", f"ERR too many keys: a home holds {MAX_KEYS}"),
            ("SET 0 other", "OK"),
            ("DEL 0", "OK 1"),
            ("SET new v", "OK"),
        )

    def test_subscriptions_are_limited_and_count_once(self):
        self.start()
        client = self.client()
        self.converse(
            client,
            *((f"SUB {n}", "OK") for n in range(MAX_SUBSCRIPTIONS)),
            ("SUB more", f"ERR too many subscriptions: at most {MAX_SUBSCRIPTIONS}"),
            ("SUB 0", "OK"),
        )
        client.send("PUB 0 to myself")
        self.assertEqual(client.read(2), ["MESSAGE 0 to myself", "OK 1"])

    def test_subscribers_at_all_homes_get_each_publishers_texts_in_order(self):
        self.start()
        subscribers = [self.subscriber("news") for _ in range(2 * HOMES)]
        bystander = self.subscriber("other")
        publishers = {name: self.client() for name in "abc"}
        for name, publisher in publishers.items():
            publisher.send(*(f"PUB news {name} {n}" for n in range(100)))
        for publisher in publishers.values():
            self.assertEqual(publisher.read(100), [f"OK {len(subscribers)}"] * 100)
        expected = [f"MESSAGE news {name} {n}" for name in publishers for n in range(100)]
        for subscriber in subscribers:
            self.assertEqual(sorted(subscriber.read(300), key=lambda m: m.split()[2]), expected)
        self.assertEqual(bystander.ask("GET a"), ["NONE"])

    def test_a_slow_subscriber_is_dropped_and_the_others_lose_nothing(self):
        server = self.start()
        slow, quick, publisher = self.subscriber("news"), self.subscriber("news"), self.client()
        publisher.ask("x" * 5 * MIB)  # touches each of the buffers that its home's clients share
        before, batch, sent = server.memory(), 64, 0
        while True:
            answers = publisher.ask(*[f"PUB news {BIG}"] * batch)
            self.assertTrue(quick.read(batch) == [f"MESSAGE news {BIG}"] * batch)
            sent += batch
            self.assertLess(sent * len(BIG), FLOOD_LIMIT)
            if answers[-1] == "OK 1":
                break
        if not server.is_sanitized():
            self.assertLess(server.memory() - before, 4 * MIB)
        self.assertTrue((f"MESSAGE news {BIG}\r\n".encode() * sent).startswith(slow.reader.read()))

    def test_a_client_that_reads_its_answers_late_loses_none(self):
        self.start("--workers", 1)
        client, other = self.client(), self.client()
        count = 8000  # more answers than the kernel's buffers and the backlog hold
        client.ask(f"SET a {BIG}")
        client.send(*["GET a"] * count)
        for _ in range(count // 500):  # at one home, the two take turns
            other.ask(*["GET b"] * 500)
        self.assertTrue(client.read(count) == [f"VALUE {BIG}"] * count)

    def test_clients_that_vanish_with_requests_away_leave_nothing_behind(self):
        server = self.start()
        stayer = self.subscriber("other")
        sockets = server.sockets()
        for n in range(60):
            with server.connect() as client:
                client.sendall(b"SUB news\n" + b"PUB news hello\nSET a b\n" * 20)
                client.recv(1)
                if n % 2:
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        wait_until(lambda: server.sockets() == sockets, "the sockets are closed")
        self.assertEqual(stayer.ask("PUB news anyone?"), ["OK 0"])

    def test_all_homes_answer_when_descriptors_have_run_out(self):
        server = self.start()
        client = self.subscriber("news")
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (0, limits[1]))
        self.addCleanup(resource.prlimit, server.process.pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(client.ask("PUB other text"), ["OK 0"])

    def test_silent_clients_time_out_but_subscribers_do_not(self):
        self.start("--idle-timeout", 0.3)
        subscriber = self.subscriber("news")
        self.assertEqual(read_to_end(self.connect()), b"")
        self.assertEqual(subscriber.ask("GET a"), ["NONE"])

    def test_a_long_reply_is_not_silence(self):
        self.start("--idle-timeout", LONG_REPLY_TIMEOUT)
        client, answers, count = self.client(receive_buffer=MIB // 16), [], 30000
        client.ask(f"SET a {BIG}")
        with ThreadPoolExecutor() as threads:
            threads.submit(client.send, *["GET a"] * count)
            self.read_through_idle_timeout(
                lambda: answers.extend(client.read(min(1000, count - len(answers))))
            )
            answers += client.read(count - len(answers))
        self.assertTrue(answers == [f"VALUE {BIG}"] * count)
        self.assertEqual(client.ask("GET b"), ["NONE"])

    def stall(self, server):
        """Returns a client with more answers due than the kernel's buffers hold."""
        client = self.client(receive_buffer=MIB // 16)
        client.ask(f"SET a {BIG}")
        client.send(*["GET a"] * 20000)
        wait_until(lambda: sum(server.unsent()) > MIB, "the server's socket fills up")
        return client

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.start("--idle-timeout", 0.2)
        sockets = server.sockets()
        self.stall(server)
        wait_until(lambda: server.sockets() == sockets, "the socket is closed")
        self.stall(server)
        self.assertEqual(server.stop(), 0, server.errors())

    def test_a_stop_in_the_middle_of_a_long_reply_lets_it_finish(self):
        server = self.start("--idle-timeout", 0)
        idle, client = self.subscriber("news"), self.stall(server)
        under_way = sum(server.unsent())
        server.process.terminate()
        self.assertEqual(idle.reader.read(), b"")
        answers = client.reader.read()  # not a reset, although it has left requests unanswered
        answer = f"VALUE {BIG}\r\n".encode()
        self.assertGreater(len(answers), under_way)
        self.assertTrue(answers == answer * (len(answers) // len(answer)))
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(server.wait(), 0, server.errors())

    def test_a_stop_with_requests_away_sends_only_right_answers(self):
        for number in signal.SIGTERM, signal.SIGINT:
            server = self.start("--idle-timeout", 0)
            subscriber = self.subscriber("news")
            clients = [self.connect() for _ in range(HOMES)]
            for client in clients:
                client.sendall(b"SET a b\nPUB other c\n" * 2000)
            for client in clients:
                client.recv(1, socket.MSG_PEEK)
            self.assertEqual(server.stop(number), 0, server.errors())
            self.assertEqual(subscriber.reader.read(), b"")
            for client in clients:
                answers = bytearray()
                with contextlib.suppress(ConnectionResetError):  # it leaves input unread
                    while part := client.recv(MIB):
                        answers += part
                self.assertTrue((b"OK\r\nOK 0\r\n" * 2000).startswith(answers))


if __name__ == "__main__":
    unittest.main()
