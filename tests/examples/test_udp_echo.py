"""udp-echo, as its clients meet it."""

import random
import signal
import socket
import subprocess
import unittest

from servers import EXAMPLES, HANG, ServerCase, stop_process


class UdpEcho(ServerCase):
    program = "udp-echo"

    def sender(self):
        client = self.enterContext(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        client.settimeout(HANG)
        client.connect((self.server.host, self.server.port))
        return client

    def test_datagrams_of_any_size_come_back_whole(self):
        self.start()
        client = self.sender()
        for size in (0, 1, 0, 16384, 16385, 60000, 65507, 0, 2):
            data = random.Random(size).randbytes(size)
            client.send(data)
            self.assertTrue(client.recv(1 << 17) == data, size)

    def test_each_sender_gets_its_own_in_order(self):
        server = self.start()
        senders = [self.sender() for _ in range(8)]
        stop_process(server.process)  # so that it finds them all waiting
        for turn in range(8):
            for number, client in enumerate(senders):
                client.send(bytes([number]) * turn)
        server.process.send_signal(signal.SIGCONT)
        for number, client in enumerate(senders):
            expected = [bytes([number]) * turn for turn in range(8)]
            self.assertEqual([client.recv(99) for _ in expected], expected)

    def test_a_sender_that_has_gone_does_not_end_it(self):
        server = self.start()
        stayer = self.sender()
        stop_process(server.process)
        with self.sender() as leaver:
            leaver.send(b"gone")
        server.process.send_signal(signal.SIGCONT)
        for text in b"one", b"two":
            stayer.send(text)
            self.assertEqual(stayer.recv(99), text)

    def test_a_stop_signal_ends_it_cleanly(self):
        for number in signal.SIGTERM, signal.SIGINT:
            server = self.start()
            client = self.sender()
            client.send(b"x")
            self.assertEqual(client.recv(99), b"x")
            for _ in range(50):
                client.send(b"more")
            self.assertEqual((server.stop(number), server.errors()), (0, ""))

    def test_mistakes_are_named(self):
        taken = str(self.start().port)
        for arguments, words in (
            ([], "takes --port"),
            (["--port", "65536"], "takes --port"),
            (["--port", taken], "Address already in use"),
        ):
            command = [EXAMPLES / self.program, *arguments]
            result = subprocess.run(
                command, capture_output=True, text=True, timeout=HANG, check=False
            )
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(words, result.stderr)


if __name__ == "__main__":
    unittest.main()
