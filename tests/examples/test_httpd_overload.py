"""ringpool-httpd with more /_work than it can do. RINGPOOL_EXAMPLES names the folder with it."""

import re
import signal
import unittest
from collections import Counter

from httpd import Case, request
from servers import stop_process, wait_until

TASK_WORKERS = 16
LONGEST_WORK = "/_work?ms=" + "9" * 30


class Overload(Case):
    def figure(self, name):
        metrics = self.get("/_metrics").body.decode()
        return int(re.search(rf'(?m)^ringpool_{name}{{.*crew="tasks".*}} (\d+)$', metrics)[1])

    def ask(self, target):
        client = self.client()
        client.send(request(target))
        return client

    def occupy_every_worker(self):
        for running in range(1, TASK_WORKERS + 1):
            self.ask(LONGEST_WORK)
            wait_until(lambda: self.figure("running") == running, "the work starts")

    def test_health_is_a_task(self):
        reply = self.get("/_health")
        self.assertEqual((reply.status, reply.body), (200, b"ok\n"))
        self.assertEqual(self.figure("accepted_total"), 1)

    def test_work_that_finds_no_worker_is_shed_and_delays_no_file(self):
        self.occupy_every_worker()
        excess = [self.ask(LONGEST_WORK) for _ in range(40)]
        for client in excess:
            reply = client.reply()
            self.assertEqual((reply.status, reply.fields["Retry-After"]), (503, "1"))
            self.assertEqual(client.get("/a.txt").status, 200)
        self.assertEqual((self.figure("shed_total"), self.figure("refused_total")), (40, 0))
        self.assertEqual(self.figure("running"), TASK_WORKERS)
        self.server.stop(signal.SIGKILL)

    def test_a_health_check_keeps_its_place_while_later_work_is_shed(self):
        self.occupy_every_worker()
        check = self.ask("/_health")
        wait_until(lambda: self.figure("queued") == 1, "the check is queued")
        self.assertEqual(self.get(LONGEST_WORK).status, 503)
        self.assertEqual((self.figure("shed_total"), self.figure("queued")), (1, 1))
        self.assertFalse(check.is_answered())
        self.server.stop(signal.SIGKILL)

    def test_in_a_flood_every_health_check_is_answered_and_the_excess_is_shed(self):
        work, checks = [], []
        stop_process(self.server.process)  # so that it finds them all waiting
        try:
            for _ in range(20):
                work += [self.ask("/_work?ms=500") for _ in range(5)]
                checks.append(self.ask("/_health"))
        finally:
            self.server.process.send_signal(signal.SIGCONT)
        self.assertEqual(Counter(client.reply().body for client in checks), {b"ok\n": 20})
        statuses = Counter(client.reply().status for client in work)
        self.assertEqual(set(statuses), {200, 503})
        self.assertEqual(self.figure("shed_total"), statuses[503])
        self.assertEqual(self.get("/_work?ms=0").status, 200, "it recovers")


if __name__ == "__main__":
    unittest.main()
