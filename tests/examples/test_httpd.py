"""ringpool-httpd, as its clients meet it. RINGPOOL_EXAMPLES names the folder with the programs."""

import os
import random
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
import threading
import unittest
import urllib.parse
from collections import Counter
from pathlib import Path

from httpd import HUGE, KIB, MIB, Case, Client, noise, request
from sandbox import SANDBOXED
from servers import EXAMPLES, HANG, LONG_REPLY_TIMEOUT, read_to_end, stop_process, wait_until

PROMTOOL = EXAMPLES.parent / "prometheus/usr/bin/promtool"  # where tests/run unpacks it


def run(*command, **options):
    return subprocess.run(command, capture_output=True, timeout=HANG, check=True, **options).stdout


class Files(Case):
    def test_every_size_arrives_whole_on_one_connection(self):
        client = self.client()
        for size in (0, 1, 4 * KIB, 48 * KIB - 1, 48 * KIB, MIB, MIB + 1, 9 * MIB + 7):
            self.make("file", noise(size))
            self.assertTrue(client.get("/file").body == noise(size), size)

    def test_files_that_are_not_cached(self):
        for size in (5000, 3 * MIB):
            with self.make("cold", noise(size)).open() as file:
                os.fsync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self.assertTrue(self.get("/cold").body == noise(size), size)

    def test_head_has_the_fields_of_get_and_no_body(self):
        client = self.client()
        for target in ("/a.txt", "/missing", "/_ping", "/_work?ms=0", "/_health"):
            whole = client.get(target)
            client.send(request(target, method="HEAD"))
            head = client.head()
            del whole.fields["Date"], head.fields["Date"]
            self.assertEqual(
                (head.status, head.fields.items()), (whole.status, whole.fields.items())
            )
        self.assert_alive(client)

    def test_content_types(self):
        for name, expected in {
            "a.html": "text/html",
            "a.min.CSS": "text/css",
            "a.png": "image/png",
            "a.html.old": "application/octet-stream",
            "d.html/plain": "application/octet-stream",
        }.items():
            self.make(name, b"x")
            self.assertEqual(self.get(f"/{name}").fields.get_content_type(), expected, name)

    def test_odd_names(self):
        cases = (b"a b+c", b"100%", b"%41", b"q?#", "é☃".encode(), b"\xff\r\n", b"..x", b"n" * 255)
        for name in cases:
            self.make(os.fsdecode(name), name)
            self.assertEqual(self.get("/" + urllib.parse.quote(name, safe="+")).body, name)

    def test_forms_of_a_target(self):
        self.make("d/x", b"")
        cases = ("/a.txt?x=/..", "//a.txt", "/%2f%61.txt", "/d/../a.txt", "http://test/a.txt")
        for target in cases:
            self.assertEqual(self.get(target).body, b"0123456789", target)
        for target in ("/a.txt%00", "/%", "/%4", "/%zz", "*", "a.txt"):
            self.assertEqual(self.get(target).status, 400, target)
        for target in ("/missing", "/a.txt/", "/d/", "/" + "n" * 300):
            self.assertEqual(self.get(target).status, 404, target)

    def test_a_directory_has_its_index(self):
        self.make("index.html", b"top")
        self.make("d/index.html", b"below")
        (self.root / "odd/index.html").mkdir(parents=True)
        self.assertEqual(
            [self.get(t).body for t in ("/", "http://test", "/d/")], [b"top", b"top", b"below"]
        )
        self.assertEqual(self.get("/odd/").status, 403)

    def test_a_redirect_stays_one_field_and_on_this_host(self):
        for name in ("d", "example.invalid", "\\example.invalid", "x\r\nSet-Cookie: y"):
            (self.root / name).mkdir()
        for target, location in {
            "/d": "/d/",
            "/d?a=%20&b=<": "/d/?a=%20&b=%3C",
            "/d?" + "<" * 8000: "/d/?" + "%3C" * 8000,
            "//example.invalid": "/example.invalid/",
            "/%2Fexample.invalid": "/example.invalid/",
            "/\\example.invalid": "/%5Cexample.invalid/",
            "/x%0d%0aSet-Cookie:%20y": "/x%0D%0ASet-Cookie%3A%20y/",
        }.items():
            reply = self.get(target)
            self.assertEqual((reply.status, reply.fields["Location"]), (301, location))

    def test_nothing_outside_the_folder_is_served(self):
        cases = {"up": "..", "out": "../secret", "abs": self.top / "secret", "in": "a.txt"}
        for name, to in cases.items():
            (self.root / name).symlink_to(to)
        for target in ("/../secret", "/%2e%2e%2fsecret", "/..", "/up/secret", "/out", "/abs"):
            self.assertEqual(self.get(target).status, 403, target)
        self.assertEqual(self.get(f"/{self.top}/secret").status, 404)
        self.assertEqual(self.get("/in").body, b"0123456789")

    def test_a_sandbox_without_io_uring_or_openat2_serves_only_the_folder(self):
        self.make("d/e/index.html", b"deep")
        for name, to in {"up": "..", "out": "../secret", "abs": self.top / "secret"}.items():
            (self.root / name).symlink_to(to)
        os.mkfifo(self.root / "fifo")
        self.serve(**SANDBOXED)
        self.assertEqual(self.server.driver, "epoll")
        self.assertEqual(self.server.driver_reason, "io_uring is missing or too old")
        self.assertIn(b'driver="epoll"', self.get("/_metrics").body)
        self.assertEqual(self.get("/a.txt").body, b"0123456789")
        self.assertEqual([self.get(t).body for t in ("/d/e/", "/d//./e/index.html")], [b"deep"] * 2)
        self.assertEqual(self.get("/d/e").fields["Location"], "/d/e/")
        for target in ("/../secret", "/%2e%2e%2fsecret", "/..", "/d/../../secret", "/fifo"):
            self.assertEqual(self.get(target).status, 403, target)
        for target in ("/up/secret", "/out", "/abs", f"/{self.top}/secret", "/d/no/x", "/a.txt/x"):
            self.assertEqual(self.get(target).status, 404, target)
        self.await_baseline()

    def test_special_files_are_refused(self):
        os.mkfifo(self.root / "fifo")
        os.mknod(self.root / "socket", stat.S_IFSOCK | 0o666)
        (self.root / "loop").symlink_to("loop")
        self.assertEqual(
            [self.get(t).status for t in ("/fifo", "/socket", "/loop")], [403, 403, 404]
        )

    def test_a_device_is_refused(self):
        try:
            os.mknod(self.root / "zero", stat.S_IFCHR | 0o666, os.makedev(1, 5))
        except PermissionError:
            self.skipTest("may not make devices")
        self.assertEqual(self.get("/zero").status, 403)

    def test_a_file_that_shrinks_cuts_its_reply_short(self):
        client = self.client()
        client.send(request("/huge") + request("/_ping"))
        self.assertEqual(client.head().fields["Content-Length"], str(HUGE))
        os.truncate(self.root / "huge", 0)
        self.assert_cut_short(client)
        self.await_baseline()


class Ranges(Case):
    def test_single_ranges(self):
        for asked, (first, last) in {
            "0-0": (0, 0),
            "2-5": (2, 5),
            "7-": (7, 9),
            "-3": (7, 9),
            "-99": (0, 9),
            "8-" + "9" * 30: (8, 9),
        }.items():
            reply = self.get("/a.txt", f"range: Bytes={asked} ")
            self.assertEqual(
                (reply.status, reply.fields["Content-Range"], reply.body),
                (206, f"bytes {first}-{last}/10", b"0123456789"[first : last + 1]),
            )

    def test_a_large_range_beyond_4_gib(self):
        first, data = (1 << 32) + 123, noise(2 * MIB + 5)
        with (self.root / "huge").open("r+b") as file:
            os.pwrite(file.fileno(), data, first)
        self.assertTrue(
            self.get("/huge", f"Range: bytes={first}-{first + len(data) - 1}").body == data
        )

    def test_unsatisfiable(self):
        self.make("empty", b"")
        cases = (("/a.txt", "10-", 10), ("/a.txt", "-0", 10), ("/empty", "0-", 0))
        for target, asked, size in cases:
            reply = self.get(target, f"Range: bytes={asked}")
            self.assertEqual(
                (reply.status, reply.fields["Content-Range"]), (416, f"bytes */{size}")
            )

    def test_the_end_of_an_empty_file_is_all_of_it(self):
        self.make("empty", b"")
        self.assertEqual(self.get("/empty", "Range: bytes=-5").status, 200)

    def test_other_ranges_are_ignored(self):
        cases = (
            "",
            "bytes=",
            "bytes=-",
            "bytes=5-2",
            "bytes=0-1,3-4",
            "lines=1-2",
            "bytes=1-" + "2" * 999,
        )
        for asked in cases:
            reply = self.get("/a.txt", f"Range: {asked}")
            self.assertEqual((reply.status, reply.body), (200, b"0123456789"), asked)


class Protocol(Case):
    def test_bad_requests_are_answered_and_closed(self):
        for number, (sent, status) in enumerate((
            (b"\x16\x03\x01 not http", 400),
            (b"GET /a.txt\r\n\r\n", 400),
            (b"GET /a.txt HTTP/1.1\r\n\r\n", 400),
            (request("/a.txt", "Host: again"), 400),
            (request("/a.txt", "Content-Length : 5"), 400),
            (request("/a.txt", "Content-Length: -1"), 400),
            (request("/a.txt", "Content-Length: 1", "Transfer-Encoding: chunked"), 400),
            (request("/a.txt", "Transfer-Encoding: gzip"), 400),
            (request("/a.txt", "Content-Length: 65537"), 413),
            (request("/a.txt", "Transfer-Encoding: chunked") + b"1\r\nx\r\n" * 20000, 413),
            (request("/" + "n" * 9000), 414),
            (request("/a.txt", "Expect: miracles"), 417),
            (request("/a.txt", "Cookie: " + "n" * 40000), 431),
            (request("/a.txt", *["A: b"] * 9000), 431),
            (request("/a.txt", version="2.0"), 505),
        )):  # fmt: skip
            with self.subTest(number):
                client = self.client()
                client.send(sent + request("/_ping"))
                self.assert_last(client, status)

    def test_only_head_gets_an_error_without_its_body(self):
        for sent, body in (
            (b"HEAD /a\0", b""),
            (b"\r\nHEAD \0", b""),
            (b"HEADS /a", b"400 Bad Request\n"),
        ):
            with self.subTest(sent):
                client = self.client()
                client.send(sent)
                self.assertEqual(client.head().status, 400)
                self.assertEqual(client.input.read(), body)

    def test_an_error_reaches_a_client_that_is_still_sending(self):
        client = self.client()
        client.send(
            request("/a.txt", f"Content-Length: {16 * MIB}", method="PUT") + bytes(16 * MIB)
        )
        self.assert_last(client, 405)

    def test_a_body_is_never_taken_for_a_request(self):
        client, body = self.client(), request("/missing").ljust(64 * KIB)
        client.send(request("/a.txt", f"Content-Length: {len(body)}", method="POST") + body)
        reply = client.reply()
        self.assertEqual((reply.status, reply.fields["Allow"]), (405, "GET, HEAD"))
        client.send(request("/a.txt", "Transfer-Encoding: chunked"))
        client.send(b"3\r\nGET\r\n0\r\nRange: bytes=0-0\r\n\r\n")
        self.assertEqual(client.reply().body, b"0123456789")
        self.assert_alive(client)

    def test_a_client_that_expects_100_is_answered_without_its_body(self):
        for method, status in (("GET", 200), ("POST", 405)):
            client = self.client()
            client.send(
                request("/a.txt", "Content-Length: 5", "Expect: 100-continue", method=method)
            )
            self.assert_last(client, status)

    def test_keep_alive_follows_the_version_and_the_client(self):
        for sent in (b"GET /a.txt HTTP/1.0\r\n\r\n", request("/a.txt", "Connection: close")):
            client = self.client()
            client.send(sent)
            self.assert_last(client, 200)
        client = self.client()
        reply = client.get("/a.txt", "Connection: Keep-Alive", version="1.0")
        self.assertEqual(reply.fields["Connection"], "keep-alive")
        self.assertEqual(client.get("/a.txt", "Connection: Upgrade", "Upgrade: h2c").status, 200)
        self.assert_alive(client)

    def test_a_request_may_be_split_anywhere(self):
        client = self.client()
        fields = ("Empty:", "Range: bytes=3-4", "Content-Length: 2")
        sent = b"\r\n" + request("/a%2etxt", *fields) + b"xy"
        for cut in range(1, len(sent)):
            client.send(request("/_ping") + sent[:cut])
            self.assertEqual(client.reply().body, b"pong\n")
            client.send(sent[cut:])
            self.assertEqual(client.reply().body, b"34", cut)

    def test_pipelined_replies_to_a_slow_reader_are_whole_and_in_order(self):
        bodies = {f"/{size}": noise(size) for size in (1, 5000, 40 * KIB, 300 * KIB)}
        for target, data in bodies.items():
            self.make(target[1:], data)
        bodies |= {"/_ping": b"pong\n", "/_work?ms=0": b"worked 0 ms\n"}
        targets = random.Random(1).choices(list(bodies), k=600)
        client = self.client()
        sent = b"".join(request(target, "Padding: " + "x" * 500) for target in targets)
        sender = threading.Thread(target=client.send, args=(sent,))
        sender.start()
        self.addCleanup(sender.join)
        wait_until(lambda: sum(self.server.unsent()) > MIB, "the server's socket fills up")
        for number, target in enumerate(targets):
            self.assertTrue(client.reply().body == bodies[target], number)

    def test_a_half_close_gets_every_reply(self):
        self.make("file", noise(8 * MIB))
        client = self.client()
        client.send(request("/file") + request("/_work?ms=1") + b"GET /cut")
        client.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: sum(self.server.unsent()) > MIB, "the server's socket fills up")
        self.assertTrue(client.reply().body == noise(8 * MIB))
        self.assertEqual(client.reply().body, b"worked 1 ms\n")
        self.assert_last(client, 400)


class Timeouts(Case):
    options = ("--idle-timeout", 0.3)

    def test_silent_clients_are_dropped(self):
        silent, halfway = self.connect(), self.client()
        halfway.send(b"GET /a.txt HT")
        self.assertEqual(read_to_end(silent), b"")
        self.assert_last(halfway, 408)

    def test_a_trickle_does_not_keep_a_request_open(self):
        in_head, blank = self.client(), self.client()
        in_head.send(b"GET /a.txt HTTP/1.1\r\nSlow: ")
        for _ in range(HANG * 50):
            if in_head.is_answered(0.02) and blank.is_answered(0.02):
                break
            in_head.send(b"x")
            blank.send(b"\r\n")
        else:
            self.fail("it is still listening")
        self.assert_last(in_head, 408)
        self.assert_last(blank, 408)

    def test_a_client_that_stops_reading_is_dropped(self):
        self.make("small", noise(40 * KIB))
        for sent in (request("/huge"), request("/small") * 1000):
            client = self.client()
            client.send(sent)
            client.head()
            self.await_baseline()
            self.assert_cut_short(client)

    def test_a_client_that_half_closes_and_stops_reading_is_dropped(self):
        client = self.client()
        client.send(request("/huge"))
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.head().status, 200)
        self.await_baseline()

    def test_a_client_that_never_closes_is_dropped(self):
        self.assertEqual(self.client().get("nonsense").status, 400)
        self.await_baseline()

    def test_a_long_reply_is_not_silence(self):
        self.serve("--idle-timeout", LONG_REPLY_TIMEOUT)
        client = self.client()
        client.send(request("/huge"))
        client.head()
        self.read_through_idle_timeout(lambda: client.input.read(MIB))
        self.assertEqual(len(client.input.read(64 * MIB)), 64 * MIB)

    def test_a_stop_does_not_wait_for_clients_that_have_stalled(self):
        deaf, halfway = self.client(), self.client()
        deaf.send(request("/huge"))
        deaf.head()
        halfway.send(request("/_ping") + b"GET /a.txt HT")
        halfway.reply()
        self.server.process.terminate()
        self.assert_last(halfway, 408)
        self.assertEqual(self.server.wait(), 0)
        self.assert_cut_short(deaf)

    def test_waiting_for_a_reply_is_not_silence(self):
        self.assertEqual(self.get("/_work?ms=500").body, b"worked 500 ms\n")


class Hardship(Case):
    def vanish(self):
        """Clients leave at each stage of a request, in each way."""
        stages = (b"", b"GET /a", request("/_work?ms=1"), request("/huge"), request("/small") * 200)
        for leave in (Client.close, Client.reset):
            clients = [(self.client(), sent) for sent in stages * 4]
            for client, sent in clients:
                client.send(sent)
            for client, sent in clients:
                if sent in stages[3:]:
                    client.head()
                leave(client)
            self.await_baseline()

    def test_vanishing_clients_leave_nothing_behind(self):
        self.make("small", noise(40 * KIB))
        for _ in range(5):
            self.vanish()
        memory = self.server.memory()
        for _ in range(25):
            self.vanish()
        if not self.server.is_sanitized():
            self.assertLess(self.server.memory() - memory, 2 * MIB)
        self.assert_alive(self.client())

    def test_an_idle_connection_costs_under_1_kib(self):
        if self.server.is_sanitized():
            self.skipTest("its memory is the sanitizer's")
        for _ in range(300):  # until the homes have touched their receive buffers
            self.assert_alive(self.client())
        memory = self.server.memory()
        for _ in range(500):
            self.assert_alive(self.client())
        self.assertLess((self.server.memory() - memory) / 500, KIB)

    def test_work_needs_a_number(self):
        for query in ("", "?ms=", "?ms=-1", "?ms=1x", "?items=1"):
            self.assertEqual(self.get("/_work" + query).status, 400, query)
        self.assertEqual(self.get("/_work?a=b&ms=02&c").body, b"worked 2 ms\n")

    def test_past_max_connections_clients_wait_their_turn(self):
        self.serve("--max-connections", 2)
        clients = [self.client() for _ in range(8)]
        for client in clients:
            client.send(request("/_ping"))
        for number, client in enumerate(clients):
            self.assertEqual(client.reply().status, 200)
            self.assert_alive(client)
            self.assertFalse(any(later.is_answered() for later in clients[number + 2 :]))
            client.close()

    def test_a_crowd_in_the_backlog_leaves_descriptors_for_files(self):
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        count = min(3000, limits[1] - 100, int(Path("/proc/sys/net/core/somaxconn").read_text()))
        self.serve(
            *("--max-connections", 4),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        )
        stop_process(self.server.process)  # so that it finds them all waiting
        try:
            clients = [self.client() for _ in range(count)]
            for client in clients:
                client.send(request("/a.txt", "Connection: close"))
        finally:
            self.server.process.send_signal(signal.SIGCONT)
        self.assertEqual(Counter(client.input.read()[9:12] for client in clients), {b"200": count})
        self.assertEqual(self.server.errors(), "")

    def test_clients_that_half_close_and_do_not_read_hold_up_no_other(self):
        self.serve("--workers", 1, "--idle-timeout", 0)
        # One is spliced, and the other goes out in sends.
        for size, count in ((4 * MIB, 1), (40 * KIB, 100)):
            data = noise(size)
            self.make("file", data)
            clients = [self.client(receive_buffer=16 * KIB, segment=KIB) for _ in range(80)]
            for client in clients:
                client.send(request("/file") * count)
                client.socket.shutdown(socket.SHUT_WR)
            wait_until(self.is_stalled, "the server's sockets fill up")
            self.assertTrue(all(clients[-1].reply().body == data for _ in range(count)))
            self.assertLess(len(os.listdir(self.server.proc / "task")), 32)
            for client in clients:
                client.reset()
            self.await_baseline()

    def is_stalled(self):
        before = self.server.unsent()
        self.get("/_work?ms=20")
        return sum(self.server.unsent()) == sum(before) and sum(map(bool, before)) >= 80

    def test_it_outlasts_a_lack_of_descriptors(self):
        self.make("file", noise(MIB))
        self.serve(
            *("--workers", 1, "--max-connections", 1000),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 64)),
        )
        room = 64 - len(os.listdir(self.server.proc / "fd"))
        clients = [self.client() for _ in range(room - 1)]
        self.assert_alive(clients[-1])
        self.assertTrue(clients[0].get("/file").body == noise(MIB), "a file, but no pipe")
        late = [self.client() for _ in range(3)]
        self.assert_alive(late[0])
        wait_until(lambda: "Too many open files" in self.server.errors(), "accept fails")
        self.assertEqual(clients[0].get("/a.txt").status, 503)
        for client in clients:
            client.close()
        self.assert_alive(late[-1])


class Process(Case):
    def test_idle_connections_do_not_delay_a_stop(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            self.serve("--idle-timeout", 0)
            self.assert_alive(self.client())
            self.assertEqual(self.server.stop(number), 0)

    def begin_to_stop(self):
        idle = self.client()
        self.assert_alive(idle)
        self.server.process.terminate()
        self.assertEqual(idle.input.read(), b"")

    def test_a_stop_finishes_what_is_under_way(self):
        self.make("file", noise(16 * MIB))
        self.serve("--idle-timeout", 0)
        download, halfway = self.client(), self.client()
        download.send(request("/file") + request("/_work?ms=1"))
        download.head()
        halfway.send(request("/_ping") + b"GET /a.txt HTTP/1.1\r\n")
        halfway.reply()
        self.begin_to_stop()
        halfway.send(b"Host: test\r\n\r\n\r\n")
        self.assertEqual(halfway.reply().status, 200)
        self.assertEqual(halfway.input.read(), b"")
        halfway.close()
        self.assertTrue(download.input.read(16 * MIB) == noise(16 * MIB))
        self.assert_last(download, 200)
        self.assertEqual(self.server.wait(), 0)

    def test_requests_that_a_stop_leaves_unread_do_not_cut_a_reply_short(self):
        data = noise(16 * MIB)
        self.make("file", data)
        client = self.client(receive_buffer=64 * KIB)
        client.send(request("/file"))
        client.head()
        self.begin_to_stop()
        self.assertTrue(client.input.read(15 * MIB) == data[: 15 * MIB])
        client.send(request("/_ping", "Padding: " + "x" * 999) * 100)
        self.assertTrue(client.input.read().startswith(data[15 * MIB :]))
        client.close()
        self.assertEqual(self.server.wait(), 0)

    def test_a_second_signal_does_not_wait(self):
        client = self.client()
        client.send(request("/huge"))
        client.head()
        self.begin_to_stop()
        self.assertEqual(self.server.stop(signal.SIGINT), -signal.SIGINT)

    def test_sigusr1_prints_the_report(self):
        self.assert_alive(self.client())  # until its home has begun it, the listener is not listed
        self.assertIn('oldest: accept_stream "listener"', self.server.report())
        self.assert_alive(self.client())

    def test_mistakes_are_named(self):
        for arguments, words in (
            ([], "missing operand 'DIR'"),
            ([self.root, "more"], "extra operand 'more'"),
            (["--port", "0", "no\nsuch"], r"'no\nsuch': No such file"),
            (["--port", "0", self.root / "a.txt"], "Not a directory"),
            (["--port", "65536", self.root], "--port takes a number"),
            (["--port", str(self.server.port), self.root], "Address already in use"),
        ):
            command = [EXAMPLES / self.program, *arguments]
            result = subprocess.run(
                command, capture_output=True, text=True, timeout=HANG, check=False
            )
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)


class RealClients(Case):
    def test_curl_follows_a_redirect_and_resumes(self):
        self.make("d/index.html", noise(3 * MIB))
        copy = self.make("../copy", noise(3 * MIB)[:1234])
        run("curl", "-q", "--noproxy", "*", "-sSfL", "-C", "-", "-o", copy, f"{self.url}/d")
        self.assertTrue(copy.read_bytes() == noise(3 * MIB))

    def test_socat_pipelines(self):
        peer = f"TCP:127.0.0.1:{self.server.port}"
        replies = run("socat", "-t", str(HANG), "-", peer, input=request("/a.txt") * 1000)
        self.assertEqual(replies.count(b"\r\n\r\n0123456789"), 1000)

    def test_promtool_accepts_the_metrics(self):
        for _ in range(3):
            self.get("/_work?ms=2")
        reply = self.get("/_metrics")
        self.assertEqual(reply.fields["Content-Type"], "text/plain; version=0.0.4; charset=utf-8")
        run(shutil.which("promtool") or PROMTOOL, "check", "metrics", input=reply.body)

        samples = dict(re.findall(r'(\w+){pool="ringpool-httpd",crew="tasks"} (.*)', reply.body.decode()))
        self.assertEqual(samples["ringpool_ran_total"], "3")
        self.assertEqual(samples["ringpool_run_seconds_count"], "3")
        self.assertGreaterEqual(float(samples["ringpool_run_seconds_sum"]), 0.006)

    def test_wrk_meets_no_errors(self):
        self.make("file", noise(4 * KIB))
        report = run(
            "wrk", "-t1", "-c256", "-d1s", f"--timeout={HANG}s", f"{self.url}/file", text=True
        )
        self.assertRegex(report, r" [1-9]\d* requests in")
        self.assertNotRegex(report, "Socket errors|Non-2xx")
        self.await_baseline()


if __name__ == "__main__":
    unittest.main()
