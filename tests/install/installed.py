"""Makes a release of the last commit, and installs it once for all the tests."""

import atexit
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HANG = 900  # seconds; only catches hangs
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
GREETING = "Hello from a task, through a ring\n"

scratch = tempfile.TemporaryDirectory(prefix="ringpool-install-")
atexit.register(scratch.cleanup)
TOP = Path(scratch.name)
SOURCE, BUILD, PREFIX = TOP / "source", TOP / "build", TOP / "prefix"
ENV = os.environ | {
    "PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig"),
    "LD_LIBRARY_PATH": str(PREFIX / "lib"),
    "MANPATH": str(PREFIX / "share/man"),
    "MANWIDTH": "100",
    "LC_ALL": "C.UTF-8",
}


def run(*command, cwd=TOP, env=ENV):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=HANG)
    if done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def pkg_config(*arguments):
    return shlex.split(run("pkg-config", *arguments))


def declared_calls(header):
    """As the compiler sees them, so that no habit of layout hides one."""
    text = run("cc", "-E", "-P", f"-I{PREFIX}/include", header)
    return set(re.findall(r'visibility\("default"\)\)\)[^(;]*?(\w+)\s*\(', text))


def install():
    run("git", "clone", "--quiet", CHECKOUT, "clone")
    run("meson", "setup", "clone/build", "clone")
    run("meson", "dist", "-C", "clone/build", "--no-tests")
    (tarball,) = TOP.glob("clone/build/meson-dist/*.tar.xz")
    SOURCE.mkdir()
    run("tar", "-xf", tarball, "-C", SOURCE, "--strip-components=1")
    options = ["--libdir=lib", "--werror", "-Dtests=disabled", "-Dman=enabled", "-Dusdt=enabled"]
    run("meson", "setup", f"--prefix={PREFIX}", *options, BUILD, SOURCE)
    run("meson", "install", "-C", BUILD)


class Case(unittest.TestCase):
    """Each test has an empty folder to work in."""

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=TOP))

    def here(self, *command, **options):
        return run(*command, cwd=self.folder, **options)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


install()
HEADERS = sorted((PREFIX / "include").rglob("*.h"))
HELLO = SOURCE / "examples/hello.c"
