"""The examples of 1.0.0, built against that release, pass its tests on today's packages."""

import os
import sys
import unittest

from installed import CHECKOUT, ROOT_ENV, ROOT_LIB, TOP, loaded, run

RELEASE = "61b65e8ecdbc3192029ad2aa914bac0b4671eed6"
OLD = TOP / "1.0.0"
EXAMPLES = OLD / "build/examples"
PROGRAMS = ["hello", "burst", "overload", "sizing", "embed-epoll", "embed-libuv"]
PROGRAMS += [f"ringpool-{name}" for name in ("cp", "echo", "httpd", "kv", "outbox")]


@unittest.skipUnless("RINGPOOL_RELEASE_CHECK" in os.environ, "only with --release")
class OldExamples(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        TOP.chmod(0o755)  # as root, some of those tests run a program as nobody
        run("git", "-C", CHECKOUT, "archive", "--prefix=1.0.0/", "-o", TOP / "1.0.0.tar", RELEASE)
        run("tar", "-xf", "1.0.0.tar")
        options = ["-Ddefault_library=shared", "-Doptimization=0", "-Ddebug=false"]
        options += ["-Dtests=disabled", "-Dman=disabled", "-Dspill=enabled", "-Dredis=enabled"]
        run("meson", "setup", *options, "build", cwd=OLD, env=os.environ)
        run("ninja", "-C", "build", cwd=OLD, env=os.environ)
        # The old libraries were only there for the linker.
        run("rm", "-r", OLD / "build/src")

    def test_they_ask_for_the_old_versions_and_get_the_new_libraries(self):
        for name in PROGRAMS:
            with self.subTest(name):
                wanted = run("nm", "--dynamic", "--undefined-only", EXAMPLES / name)
                self.assertIn("ringpool_create@RINGPOOL_1.0\n", wanted)
                folders = {path.parent for path in loaded(EXAMPLES / name, ROOT_ENV)}
                self.assertEqual(folders, {ROOT_LIB.resolve()})

    def test_they_pass_their_own_tests(self):
        suites = [(name, "") for name in ("cp", "demos", "echo", "httpd", "kv", "outbox")]
        for name, host in [*suites, ("embed", "epoll"), ("embed", "libuv")]:
            with self.subTest(name, host=host):
                env = ROOT_ENV | {"RINGPOOL_EXAMPLES": str(EXAMPLES), "RINGPOOL_HOST": host}
                run(sys.executable, OLD / f"tests/examples/test_{name}.py", env=env)
