"""The example orders. RINGPOOL_EXAMPLES names the folder with the programs."""

import os
import subprocess
import unittest
from pathlib import Path

from mysql_server import HANG, mysql_server
from ports import reserved_port

ORDERS = Path(os.environ["RINGPOOL_EXAMPLES"]).resolve() / "orders"
PASSWORD = "s3cret%41@/:? "
STORY = """\
placed order {0}, a lamp, and left it open
placed order {1}, a piano, and rolled it back
placed order {2}, a cook's knife, and committed it
  sent the receipt for order {2}, a cook's knife
committed the lamp
  sent the receipt for order {0}, a lamp
"""


class Orders(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        server = mysql_server(
            f"CREATE USER shop@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'",
            "GRANT ALL ON *.* TO shop@'127.0.0.1'",
            "CREATE DATABASE unheard",
            "CREATE DATABASE other",
            "CREATE TABLE other.shop_orders (id INT PRIMARY KEY)",
        )
        cls.port, _ = cls.enterClassContext(server)

    def orders(self, port=None, database="test", password=PASSWORD, redirect=""):
        command = ["sh", "-c", f'exec "$@" {redirect}', "sh", ORDERS]
        command += ["127.0.0.1", str(port or self.port), "shop", database]
        env = os.environ | {"MYSQL_PWD": password}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=HANG)

    def test_exactly_the_committed_orders_get_a_receipt(self):
        for numbers in ((1, 2, 3), (4, 5, 6)):  # the second run finds nothing left over
            run = self.orders()
            self.assertEqual((run.returncode, run.stderr), (0, ""))
            self.assertEqual(run.stdout, STORY.format(*numbers))

    def test_a_failure_is_explained(self):
        unused = self.enterContext(reserved_port()).getsockname()[1]
        for mistake, words in (
            ({"password": "s3cret"}, "Access denied"),
            ({"database": "missing"}, "Unknown database"),
            ({"database": "other"}, "Unknown column 'item'"),
            ({"port": unused}, "cannot connect"),
            ({"port": "http"}, "Usage"),
            ({"database": "unheard", "redirect": ">/dev/full"}, "standard output: No space left"),
            ({"database": "unheard", "redirect": ">&-"}, "standard output: Bad file descriptor"),
        ):
            with self.subTest(mistake):
                run = self.orders(**mistake)
                self.assertIn(run.returncode, (1, 2))
                self.assertIn(words, run.stderr)
                self.assertNotIn("s3cret", run.stderr)


if __name__ == "__main__":
    unittest.main()
