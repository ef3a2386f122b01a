"""What the tests of ringpool-cp share. RINGPOOL_EXAMPLES names the folder with the programs."""

import os
import random
import resource
import shutil
import signal
import stat
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path
from time import time_ns

EXAMPLES = Path(os.environ["RINGPOOL_EXAMPLES"]).resolve()
HANG = 120  # seconds; only catches hangs
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
DAY_NS = 86400 * 10**9
ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
NOBODY = 65534
ROOT = os.geteuid() == 0


def noise(size):
    return random.Random(size).randbytes(size)


def make(path, data=b"data", mode=0o644):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(mode)


def read(path):
    return Path(path).read_bytes()


def mode_of(path):
    return stat.S_IMODE(os.lstat(path).st_mode)


def snapshot(top="."):
    """Maps each path below `top` to its mode and its contents."""
    found = {}
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            content = read(path) if stat.S_ISREG(mode) else stat.S_ISLNK(mode) and os.readlink(path)
            found[os.path.relpath(path, top)] = (mode, content)
    return found


class Case(unittest.TestCase):
    """Runs each test in an empty folder of its own."""

    def setUp(self):
        self.home = tempfile.mkdtemp(prefix="ringpool-cp-")
        self.addCleanup(subprocess.run, ["rm", "-rf", self.home], check=True)
        self.addCleanup(subprocess.run, ["chmod", "-R", "u+rwx", self.home], check=True)
        self.addCleanup(os.chdir, os.getcwd())
        self.addCleanup(os.umask, os.umask(0o022))
        os.mkdir(f"{self.home}/work")
        os.chdir(f"{self.home}/work")
        self.program = EXAMPLES / "ringpool-cp"
        self.identity = {}

    def give_up_root(self):
        """Hands the files so far, and all later copies, to a user whom permissions bind."""
        if ROOT:
            self.program = shutil.copy(self.program, self.home)
            subprocess.run(["chown", "-Rh", f"{NOBODY}:{NOBODY}", self.home], check=True)
            self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def start(self, *args, limits=None, ignore=(), **streams):
        def prepare():
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN if number in ignore else signal.SIG_DFL)
            for kind, limit in (limits or {}).items():
                resource.setrlimit(kind, (limit, limit))

        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [self.program, *args],
            preexec_fn=prepare,
            env=os.environ | {"LC_ALL": "C.UTF-8"},
            **self.identity,
            **pipes | streams,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, data=None):
        out, err = process.communicate(data, timeout=HANG)
        self.assertEqual((process.returncode, err or b""), (0, b""))
        return out

    def copy(self, *args, data=None, **how):
        return self.finish(self.start(*args, **how), data)

    def fails(self, args, *words, **how):
        process = self.start(*args, **how)
        err = process.communicate(timeout=HANG)[1].decode()
        self.assertEqual(process.returncode, 1, err)
        self.assertRegex(err, r"\A((ringpool-cp: |Try ).*\n)+\Z")
        for word in words:
            self.assertIn(word, err)

    def refuses(self, args, *words, **how):
        before = snapshot()
        self.fails(args, *words, **how)
        self.assertEqual(snapshot(), before)

    def assert_holds(self, path, data):
        self.assertTrue(read(path) == data, f"{path} has other contents")


def acl(owner, named_user, group, mask, others):
    """The value of system.posix_acl_*, for a list that names user 1234."""
    nobody_named = 0xFFFFFFFF
    entries = [(1, owner), (2, named_user), (4, group), (16, mask), (32, others)]
    return struct.pack("<I", 2) + b"".join(
        struct.pack("<HHI", tag, bits, 1234 if tag == 2 else nobody_named) for tag, bits in entries
    )


def xattrs_of(path):
    names = os.listxattr(path, follow_symlinks=False)
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}


def describe(top, times=True):
    """Maps `top` and each path below it to all that a copy can preserve."""
    statuses = {}

    def visit(path):  # All times are taken before anything is read.
        statuses[path] = os.lstat(path)
        if stat.S_ISDIR(statuses[path].st_mode):
            for name in sorted(os.listdir(path)):
                visit(os.path.join(path, name))

    visit(top)
    found, first_names = {}, {}
    for path, info in statuses.items():
        name = os.path.relpath(path, top)
        facts = found[name] = {
            "mode": stat.filemode(info.st_mode),
            "owner": (info.st_uid, info.st_gid),
            "device": info.st_rdev,
            "first name": first_names.setdefault(info.st_ino, name),
            "xattrs": xattrs_of(path),
        }
        if times:
            for key, time in (("read", info.st_atime_ns), ("changed", info.st_mtime_ns)):
                facts[key] = "today" if abs(time - time_ns()) < DAY_NS else time
        if stat.S_ISREG(info.st_mode):
            facts["contents"] = (info.st_size, zlib.crc32(read(path)))
            facts["has holes"] = info.st_blocks * 512 < info.st_size / 2
        elif stat.S_ISLNK(info.st_mode):
            facts["contents"] = os.readlink(path)
    return found
