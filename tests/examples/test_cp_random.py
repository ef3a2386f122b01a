"""Copies random trees with ringpool-cp and with GNU cp, and compares all that they leave.

RINGPOOL_CP_SEEDS says how many trees, or which: 500, or 17-17.
"""

import contextlib
import errno
import os
import random
import shutil
import stat
import struct
import subprocess
import unittest

from cp import ACCESS_ACL, DEFAULT_ACL, HANG, KIB, MIB, NOBODY, ROOT, Case, acl, describe

FIRST, _, LAST = os.environ.get("RINGPOOL_CP_SEEDS", "12").rpartition("-")
SEEDS = range(int(FIRST or 1), int(LAST) + 1)

STRANGER, SHARED_GROUP = 4321, 4242
CAPABILITY = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)  # cap_net_raw=ep
NAMES = ("a", "b c", "-n", ".hidden", "line\nbreak", "\udcff", "é", "n" * 200)
SIZES = (0, 1, 100, 4096, 5000, 70 * KIB, 300 * KIB)

# The options, and which of modes (m), links (l) and times (t) they preserve. Seeds take turns.
OPTIONS = (
    ("-a", "mlt"),
    ("-rp", "mt"),
    ("-an", "mlt"),
    ("--archive --force", "mlt"),
    ("-R --preserve=all", "mlt"),
    ("-r --preserve=xattr,links", "l"),
    ("-rf --preserve=mode", "m"),
    ("-a --no-preserve=ownership", "mlt"),
    ("-r --preserve=ownership,timestamps", "t"),
    ("-r --force --no-clobber --preserve", "mt"),
    ("-dR", "l"),
    ("-rf", ""),
)


class World:
    """Fills the working directory with src, and a dst in which some of its names are taken."""

    def __init__(self, seed, privileged):
        self.random = random.Random(seed)
        self.privileged = privileged
        options, self.kept = OPTIONS[(seed - 1) % len(OPTIONS)]
        self.made, self.linkable, self.linked, self.obstructed = [], [], set(), {"src"}
        # Not with hard links, whose group would depend on which name comes first.
        self.shares_groups = self.chance(0.25)

        self.directory("src", depth=3)
        sources = list(self.made)
        self.add("dst", os.mkdir)
        for path in sources[1:]:
            self.obstacle(path, "dst" + path.removeprefix("src"))
        for path in reversed(self.made):
            self.decorate(path)

        everything = sorted("src/" + os.path.basename(p) for p in sources if p.count("/") == 1)
        operands = self.random.choice(
            (["src/.", "dst"], ["-T", "src", "dst"], [*everything, "dst"], ["src", "dst"])
        )
        if operands[0] not in ("src/.", "-T"):
            os.utime("dst")  # It is no copy, and its time moves when a file in it is replaced.
        self.arguments = options.split() + operands

    def chance(self, probability):
        return self.random.random() < probability

    def add(self, path, create):
        create(path)
        self.made.append(path)

    def file(self, path):
        with open(path, "wb") as file:
            if self.chance(0.05):
                file.truncate(MIB)
                file.seek(self.random.randrange(MIB))
            file.write(self.random.randbytes(self.random.choice(SIZES)))

    def special(self, path):
        kinds = [stat.S_IFIFO, stat.S_IFSOCK] + [stat.S_IFCHR] * self.privileged
        kind = self.random.choice(kinds)
        try:
            os.mknod(path, kind, os.makedev(1, 3) if kind == stat.S_IFCHR else 0)
        except PermissionError:  # root in a container
            os.mkfifo(path)

    def directory(self, path, depth):
        self.add(path, os.mkdir)
        for number in range(self.random.randint(3 if path == "src" else 0, 9)):
            child = f"{path}/{self.random.choice(NAMES)}{number}"
            if depth and self.chance(0.25):
                self.directory(child, depth - 1)
            elif self.linkable and not self.shares_groups and self.chance(0.25):
                other = self.random.choice(self.linkable)
                self.add(child, lambda name: os.link(other, name, follow_symlinks=False))
                self.linked |= {other, child}
            else:
                text = self.random.choice(("nowhere", "..", "../x/y"))
                makers = (self.file, self.special, lambda name: os.symlink(text, name))
                self.add(child, self.random.choices(makers, (7, 1, 2))[0])
                self.linkable.append(child)

    def obstacle(self, source, path):
        if os.path.dirname(path) not in self.made or self.chance(0.5):
            return
        self.obstructed.add(source)
        if stat.S_ISDIR(os.lstat(source).st_mode):
            self.add(path, os.mkdir)
        elif source not in self.linked:  # Else the result depends on which name comes first.
            self.add(path, self.file)

    def xattr(self, path, name, value):
        try:
            os.setxattr(path, name, value, follow_symlinks=False)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EPERM, errno.EACCES):
                raise

    def set_xattrs(self, path, kind):
        pick, is_source = self.random.choice, path.startswith("src")
        # A file that is replaced keeps only those that the copier can see.
        spaces = ("user", "user") + ("trusted",) * (is_source or self.privileged)
        for number in range(pick((0, 0, 1, 3))):
            self.xattr(path, f"{pick(spaces)}.{number}", self.random.randbytes(pick((0, 5, 300))))
        # cp does not link to a copy whose attributes it has failed to set.
        may_fail = path in self.linked and not self.privileged
        if kind == stat.S_IFREG and is_source and not may_fail and self.chance(0.1):
            self.xattr(path, "security.capability", CAPABILITY)

    def set_mode(self, path, kind):
        pick, is_source = self.random.choice, path.startswith("src")
        is_directory = kind == stat.S_IFDIR
        # Unless it preserves modes, cp lets the umask narrow a default ACL, and we do not.
        has_default = is_directory and (is_source or "m" in self.kept)
        for name in [ACCESS_ACL] + [DEFAULT_ACL] * has_default:
            if self.chance(0.2):
                self.xattr(path, name, acl(7, pick((0, 6)), pick((5, 7)), pick((5, 7)), 5))

        mode = self.random.randrange(0o1000)
        if is_directory:
            mode |= 0o555 if is_source else 0o700
            mode |= pick((0, stat.S_ISVTX, stat.S_ISGID * (is_source or self.shares_groups)))
        elif not ROOT or self.chance(0.97) or not is_source:
            mode |= 0o444
        if kind == stat.S_IFREG and is_source and self.chance(0.3):
            mode |= self.random.randrange(8) << 9
        # cp makes an existing target read-only too early, and then loses attributes that we keep.
        if path in self.obstructed and not self.privileged:
            mode |= 0o200
        os.chmod(path, mode)

    def decorate(self, path):
        pick = self.random.choice
        kind = stat.S_IFMT(os.lstat(path).st_mode)
        is_source = path.startswith("src")

        user = 0 if self.privileged else NOBODY
        owner = pick((user, user, STRANGER)) if is_source or self.privileged else user
        if ROOT:
            groups = (user, SHARED_GROUP) + (STRANGER,) * (is_source or self.privileged)
            os.lchown(path, owner, pick(groups))

        self.set_xattrs(path, kind)
        if kind != stat.S_IFLNK:
            self.set_mode(path, kind)

        read, changed = (self.random.randrange(-(10**17), 10**18) for _ in range(2))
        if path in self.linked and "l" not in self.kept:
            read += 3 * 10**18  # Each name is read, but a time in the future does not move.
        os.utime(path, ns=(read, changed), follow_symlinks=False)


def differences(theirs, ours):
    for path in theirs | ours:
        expected, found = theirs.get(path, {}), ours.get(path, {})
        for fact in expected | found:
            if expected.get(fact) != found.get(fact):
                yield f"{path!r}, {fact}: {found.get(fact)}, not {expected.get(fact)}"


class RandomTrees(Case):
    def outcome(self, program, seed, privileged):
        folder = f"{self.home}/work/{seed}-{os.path.basename(program)}"
        os.mkdir(folder)
        with contextlib.chdir(folder):
            world = World(seed, privileged)
            done = subprocess.run(
                [program, *world.arguments], capture_output=True, timeout=HANG, **self.identity
            )
            found = describe("dst", times="t" in world.kept)
        found["the run"] = {"status": done.returncode}
        return found, f"{world.arguments}\n{done.stderr.decode(errors='replace')}"

    def compare(self, privileged):
        if b"GNU" not in subprocess.run(["cp", "--version"], capture_output=True).stdout:
            self.skipTest("cp is not GNU's")
        for seed in SEEDS:
            with self.subTest(seed=seed):
                theirs, their_words = self.outcome(shutil.which("cp"), seed, privileged)
                ours, our_words = self.outcome(self.program, seed, privileged)
                if found := list(differences(theirs, ours)):
                    self.fail("\n".join([*found, their_words, our_words]))

    @unittest.skipUnless(ROOT, "needs root")
    def test_as_root(self):
        self.compare(privileged=True)

    def test_as_another_user(self):
        self.give_up_root()
        if ROOT:
            self.identity["extra_groups"] = [SHARED_GROUP]
        self.compare(privileged=False)


if __name__ == "__main__":
    unittest.main()
