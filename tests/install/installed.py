"""Makes a release of the last commit, and installs it once for all the tests.

It is compiled once, for the Debian packages. Those are unpacked in ROOT, and Meson installs the same
build in PREFIX.
"""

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

SPILLER = """
#include <ringpool.h>
#include <ringpool/spill.h>

int main(void)
{
	struct ringpool *pool;
	struct ringpool_spill *spill;

	return ringpool_create(&pool, NULL) || ringpool_spill_open(&spill, pool, "sqlite:db", NULL) ||
	       ringpool_spill_close(spill, 0) || ringpool_destroy(pool, RINGPOOL_FOREVER);
}
"""

scratch = tempfile.TemporaryDirectory(prefix="ringpool-install-")
atexit.register(scratch.cleanup)
TOP = Path(scratch.name)
CLONE, SOURCE, PREFIX, ROOT = TOP / "a clone", TOP / "source", TOP / "prefix", TOP / "root"
DEBS = CLONE / "build-debs"
BUILD = DEBS / "source/build"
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


def dynamic(path, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "--dynamic", path))


def loaded(program, env=ENV):
    """The files of ringpool's libraries that it would run with."""
    paths = re.findall(r"libringpool\S* => (.*) \(", run("ldd", program, env=env))
    return {Path(path).resolve() for path in paths}


def install():
    run("git", "clone", "--quiet", CHECKOUT, CLONE)
    run("meson", "setup", "build", cwd=CLONE)
    run("meson", "dist", "-C", "build", "--no-tests", cwd=CLONE)
    (tarball,) = CLONE.glob("build/meson-dist/*.tar.xz")
    SOURCE.mkdir()
    run("tar", "-xf", tarball, "-C", SOURCE, "--strip-components=1")

    # A backtrace needs only line numbers, and the rest of the debug information is slow to make.
    env = os.environ | {"WERROR": "true", "DEB_CFLAGS_APPEND": "-g1"}
    printed = run(CLONE / "src/package/build-debs", tarball, env=env)
    for package in printed.splitlines():
        run("dpkg-deb", "--extract", package, ROOT)

    run("meson", "configure", f"--prefix={PREFIX}", "--libdir=lib", BUILD)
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
ROOT_LIB = ROOT / "usr/lib" / run("cc", "-print-multiarch").strip()
ROOT_ENV = ENV | {
    "PKG_CONFIG_PATH": str(ROOT_LIB / "pkgconfig"),
    "PKG_CONFIG_SYSROOT_DIR": str(ROOT),
    "LD_LIBRARY_PATH": str(ROOT_LIB),
    "MANPATH": str(ROOT / "usr/share/man"),
}
