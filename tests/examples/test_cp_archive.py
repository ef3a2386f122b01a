"""ringpool-cp's -a, -p, -f and -n, and writing in place: the cases that random trees miss."""

import os
import resource
import select
import signal
import stat
import subprocess
import tempfile
import unittest

from cp import DEFAULT_ACL, HANG, MIB, ROOT
from cp import Case, acl, describe, make, mode_of, noise, read, snapshot, xattrs_of
from sandbox import SANDBOXED

LONG_AGO = (1_000_000_000_123_456_789, 1_100_000_000_987_654_321)


def inode(path):
    return os.lstat(path).st_ino


def times(path):
    info = os.lstat(path)
    return info.st_atime_ns, info.st_mtime_ns


class Arguments(Case):
    def test_same_results_as_cp(self):
        for line in (
            "-nf a b", "-fn a b", "-n a a", "-n a dangling", "-n a clash", "-n a src/a dir",
            "-n fifo b", "-rn src b", "-an to-b a", "-f a dangling", "-f a loop", "-f a clash",
            "-f a hard", "-a a hard", "-a to-b b", "-a b to-b", "-a a to-b", "-a b hard",
            "-a b to-a", "-a a hard dir", "-an a hard old", "-an hard a old", "-a a hard twin",
            "-p a hard dir", "-d a hard to-a dir", "-P to-a new", "--preserve=links b to-b dir",
            "-a fifo b", "-a src/. dir", "-aT src dir", "-T a dir", "-T a b dir", "-af src b",
            "-a --no-preserve=mode,links a hard src fifo dir", "--no-preserve=all -p a new",
            "--preserve=m,t a new", "--preserve=context a new", "--preserve=mode, a new",
            "--preserve=context --no-preserve=context a new",
        ):  # fmt: skip
            results = []
            for program in ("cp", self.program):
                os.chdir(tempfile.mkdtemp(dir=self.home))
                for path in "a b src/a dir/d old/a clash/a/e".split():
                    make(path, path.encode(), 0o750)
                os.mkfifo("fifo", 0o600)
                os.mkdir("twin")
                os.link("a", "hard")
                os.link("a", "twin/hard")
                for text, link in (("a", "to-a"), ("b", "to-b"), ("x", "dangling"), ("loop",) * 2):
                    os.symlink(text, link)
                done = subprocess.run([program, *line.split()], capture_output=True, timeout=HANG)
                results.append((done.returncode, describe(".", times=False)))
            with self.subTest(line):
                self.assertEqual(*results)

    def test_mistakes_are_named(self):
        make("a")
        self.refuses(["--preserve=mode,colour", "a", "b"], "'colour'", "timestamps")
        self.refuses(["--preserve=context", "a", "b"], "security context")
        self.refuses(["a", "b", "--no-preserve"], "'--no-preserve' needs a value")
        self.refuses(["-T", "a", "b", "c"], "'c' is extra")

    def test_a_source_named_twice_is_a_warning(self):
        make("a")
        os.mkdir("dir")
        process = self.start("a", "./a", "dir")
        self.assertIn(b"'./a' is named more than once", process.communicate(timeout=HANG)[1])
        self.assertEqual((process.returncode, read("dir/a")), (0, b"data"))


class Attributes(Case):
    def test_a_partial_copy_with_a_name_is_private_until_it_has_its_mode(self):
        make("b", b"old", 0o4755)
        command = [self.program, "-p", "/dev/stdin", "b"]
        process = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, **SANDBOXED))
        process.stdin.write(noise(MIB))  # more than a pipe holds, so the copy is under way
        process.stdin.flush()
        self.assertEqual([mode_of(name) for name in os.listdir() if name != "b"], [0o600])
        self.finish(process)

    def test_a_sandbox_without_io_uring_or_nameless_files(self):
        make("src/sub/a", mode=0o4555)
        make("src/b", mode=0o666)
        os.link("src/b", "src/sub/c")
        for path in ("src/sub/a", "src/b", "src/sub", "src"):
            os.utime(path, ns=LONG_AGO)
        subprocess.run([self.program, "-an", "src", "dst"], check=True, timeout=HANG, **SANDBOXED)
        self.assertEqual({times(f"dst/{path}") for path in ("sub/a", "b", "sub", ".")}, {LONG_AGO})
        self.assertEqual(describe("dst", times=False), describe("src", times=False))

    def test_a_read_only_directory_gets_its_attributes_over_an_existing_one(self):
        make("src/a")
        os.mkdir("dst")
        for path, mode in (("src/a", 0o444), ("src", 0o555)):
            try:
                os.setxattr(path, "user.note", b"kept")
            except OSError as error:
                self.skipTest(error.strerror)
            os.chmod(path, mode)
        self.give_up_root()
        self.copy("-a", "src/.", "dst")
        self.assertEqual(describe("dst", times=False), describe("src", times=False))

    def test_a_default_acl_of_the_target_is_not_inherited(self):
        make("src/sub/a")
        os.mkdir("dst")
        try:
            os.setxattr("dst", DEFAULT_ACL, acl(7, 7, 7, 7, 7))
        except OSError as error:
            self.skipTest(error.strerror)
        self.copy("-a", "--sync", "src", "dst")
        self.assertEqual(describe("dst/src", times=False), describe("src", times=False))

    @unittest.skipUnless(ROOT, "needs root")
    def test_an_attribute_that_cannot_be_set_matters_as_much_as_it_was_asked_for(self):
        make("a")
        self.give_up_root()
        try:
            os.setxattr("a", "security.note", b"only root may set this")
            os.setxattr("a", "user.note", b"kept")
        except OSError as error:
            self.skipTest(error.strerror)
        self.copy("-a", "a", "silent")
        warned = self.start("--preserve=all", "a", "warned")
        self.assertIn(b"extended attributes of 'warned'", warned.communicate(timeout=HANG)[1])
        self.assertEqual(warned.returncode, 0)
        self.fails(["-a", "--preserve=xattr", "a", "failed"], "extended attributes of 'failed'")
        for path in ("silent", "warned", "failed"):
            self.assertEqual((read(path), xattrs_of(path)["user.note"]), (b"data", b"kept"))

    def as_lesser_root(self, dropped, *args):
        """Returns the status of a copy by a root who lacks capabilities, as in a container."""
        lesser = ["setpriv", f"--bounding-set={dropped}"]
        if not ROOT or subprocess.run([*lesser, "true"], capture_output=True).returncode != 0:
            self.skipTest("needs root, to drop capabilities")
        for path in filter(os.path.exists, ("a", "b")):
            os.chown(path, 1234, 5678)
        command = [*lesser, self.program, *args]
        return subprocess.run(command, capture_output=True, timeout=HANG).returncode

    def test_what_a_group_may_do_does_not_pass_to_another_when_root_cannot_chown(self):
        make("a", mode=0o674)
        self.assertEqual(self.as_lesser_root("-chown", "-a", "a", "new"), 1)
        self.assertEqual((read("new"), mode_of("new")), (b"data", 0o644))

    def test_a_root_who_can_give_files_away_but_not_touch_them_afterwards(self):
        make("a")
        make("b", b"old", 0o666)
        self.assertEqual(self.as_lesser_root("-fowner,-dac_override", "-a", "a", "new"), 0)
        self.assertEqual((read("new"), os.stat("new").st_uid), (b"data", 1234))
        self.assertEqual(self.as_lesser_root("-fowner", "a", "b"), 0)
        self.assertEqual((read("b"), os.stat("b").st_uid, mode_of("b")), (b"data", 1234, 0o666))

    def test_a_umask_that_shuts_out_the_owner(self):
        make("src/sub/a")
        self.give_up_root()
        os.umask(0o277)
        self.copy("-a", "src", "kept")
        self.copy("-r", "src", "plain")
        self.assertEqual(snapshot("kept"), snapshot("src"))
        self.assertEqual((mode_of("plain/sub"), mode_of("plain/sub/a")), (0o500, 0o400))

    def test_a_pipe_that_is_written_to_keeps_its_own(self):
        make("a", mode=0o777)
        os.mkfifo("out", 0o600)
        process = self.start("-p", "a", "out")
        self.assert_holds("out", b"data")
        self.finish(process)
        self.assertEqual(mode_of("out"), 0o600)

    def test_adding_up_for_the_progress_line_leaves_times_alone(self):
        make("src/sub/a", noise(MIB))
        make("first", noise(MIB))
        os.mkdir("dst")
        os.mkfifo("dst/first")  # This holds the copy up until the sum is shown.
        os.utime("src/sub", ns=LONG_AGO)
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        process = self.start("-a", "--block-size=4k", "first", "src", "dst", stderr=terminal)
        with open("dst/first", "rb") as pipe:
            seen = b""
            while b"of 2.0 MiB" not in seen:
                self.assertTrue(select.select([screen], [], [], HANG)[0])
                seen += os.read(screen, 4096)
            pipe.read()
        self.finish(process)
        self.assertEqual(times("dst/src/sub"), LONG_AGO)


class HardLinks(Case):
    def test_workers_that_meet_at_the_same_files_twice(self):
        for number in range(60):
            make(f"src/0/{number}", noise(number))
            for folder in range(1, 6):
                os.makedirs(f"src/{folder}", exist_ok=True)
                os.link(f"src/0/{number}", f"src/{folder}/{number}")
        for _ in range(2):
            self.copy("-a", "src/.", "dst")
            self.assertEqual(describe("dst", times=False), describe("src", times=False))

    def test_the_next_name_is_copied_if_the_first_fails(self):
        make("a")
        os.link("a", "b")
        os.link("a", "c")
        make("dst/a", b"old", 0o444)
        self.give_up_root()
        self.fails(["-a", "a", "b", "c", "dst"], "'dst/a'", "Permission denied")
        self.assertEqual((read("dst/a"), read("dst/b")), (b"old", b"data"))
        self.assertEqual(inode("dst/b"), inode("dst/c"))

    def test_a_copy_that_was_replaced_since_is_not_linked_to(self):
        make("one/a", b"first")
        make("two/a", b"second")
        os.mkdir("three")
        os.link("one/a", "three/b")
        os.mkdir("dst")
        self.copy("-a", "one/.", "two/.", "three/.", "dst")
        self.assertEqual((read("dst/a"), read("dst/b")), (b"second", b"first"))

    def test_nor_is_a_later_copy_with_the_same_inode_number_and_time(self):
        for layer in ("one", "two", "three"):
            make(f"{layer}/a", layer.encode())
            os.utime(f"{layer}/a", ns=LONG_AGO)
        os.mkdir("four")
        os.link("one/a", "four/b")
        # Replacing a file twice may bring its number back, and writing in place is sure to.
        make("dst/locked/a")
        os.symlink("locked/a", "dst/a")
        os.chmod("dst/locked", 0o555)
        self.give_up_root()
        self.copy("-a", "one/.", "two/.", "three/.", "four/.", "dst")
        self.assertEqual((read("dst/a"), read("dst/b")), (b"three", b"one"))

    def test_a_target_that_cannot_be_parted_from_its_links_is_left_alone(self):
        make("a")
        for folder in ("locked", "sticky"):
            make(f"{folder}/a", b"old", 0o666)
            os.link(f"{folder}/a", f"backup-of-{folder}")
        os.chmod("locked", 0o555)
        self.give_up_root()
        self.refuses(["-a", "a", "locked"], "'locked/a'", "Permission denied")
        if ROOT:
            os.chown("sticky", 0, 0)
            os.chown("sticky/a", 0, 0)
            os.chmod("sticky", 0o1777)
            self.refuses(["-d", "a", "sticky"], "'sticky/a'", "not permitted")


class ForceAndNoClobber(Case):
    def test_force_replaces_what_cannot_be_opened_but_only_with_a_whole_copy(self):
        make("a", noise(2 * MIB), 0o640)
        make("b", b"old", 0o444)
        self.give_up_root()
        self.refuses(["-f", "a", "b"], "File too large", limits={resource.RLIMIT_FSIZE: MIB})
        self.copy("-f", "a", "b")
        self.assertTrue(snapshot()["b"] == snapshot()["a"])

    def test_force_replaces_a_link_and_not_the_file_behind_it(self):
        make("a")
        make("guarded", b"old", 0o444)
        os.symlink("guarded", "b")
        self.give_up_root()
        self.copy("-f", "a", "b")
        self.assertEqual((read("guarded"), snapshot()["b"]), (b"old", snapshot()["a"]))

    def test_a_file_that_appears_during_the_copy_is_not_clobbered(self):
        for how in ({}, SANDBOXED):
            command = [self.program, "-nv", "/dev/stdin", "b"]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = self.enterContext(subprocess.Popen(command, **pipes, **how))
            process.stdin.write(noise(MIB))  # more than a pipe holds, so the copy is under way
            process.stdin.flush()
            make("b", b"came first")
            self.assertEqual(self.finish(process), b"")
            self.assertEqual((os.listdir(), read("b")), (["b"], b"came first"))
            os.unlink("b")


class InPlace(Case):
    def lock_in(self, data):
        make("locked/b", data)
        os.chmod("locked", 0o555)
        self.give_up_root()

    def test_in_a_directory_that_cannot_be_written(self):
        make("short", b"new", 0o600)
        os.utime("short", ns=LONG_AGO)
        make("long", noise(2 * MIB))
        make("holes")
        os.truncate("holes", MIB)
        make("empty", b"")
        self.lock_in(b"the old contents")
        before = inode("locked/b")
        self.copy("-p", "short", "locked/b")
        self.assertEqual((times("locked/b"), mode_of("locked/b")), (LONG_AGO, 0o600))
        for source in ("long", "holes", "short", "empty"):
            self.copy("--sync", source, "locked/b")
            self.assert_holds("locked/b", read(source))
        self.assertEqual(inode("locked/b"), before)

    def test_a_failure_before_the_first_write_does_no_harm(self):
        self.lock_in(b"old")
        os.link("locked/b", "hard")
        self.refuses(["hard", "locked/b"], "same file")
        self.refuses(["/proc/self/mem", "locked/b"], "cannot read")

    def test_an_interruption_says_that_the_file_is_incomplete(self):
        self.lock_in(b"old")
        source, feed = os.pipe()
        os.fchmod(source, 0o644)
        process = self.start("/dev/stdin", "locked/b", stdin=source)
        os.close(source)
        with open(feed, "wb", buffering=0) as pipe:
            pipe.write(noise(MIB))
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(HANG), -signal.SIGTERM)
        self.assertIn(b"'locked/b' was being written in place", process.stderr.read())

    @unittest.skipUnless(ROOT, "needs root")
    def test_the_file_of_another_user_in_a_sticky_directory(self):
        make("a", noise(MIB + 1))
        self.give_up_root()
        make("shared/b", noise(2 * MIB), 0o666)
        os.chmod("shared", 0o1777)
        self.copy("a", "shared/b")
        self.assert_holds("shared/b", read("a"))
        self.assertEqual((os.listdir("shared"), os.stat("shared/b").st_uid), (["b"], 0))


class Mounts(Case):
    def with_mounts(self, mounts, script):
        """Runs a script in a private mount namespace, where "$0" is ringpool-cp."""
        private = ["unshare", "--mount", *([] if ROOT else ["--map-root-user"]), "sh", "-ec"]
        trial = subprocess.run([*private, mounts], capture_output=True, text=True, timeout=HANG)
        if trial.returncode != 0:
            self.skipTest(f"cannot mount: {trial.stderr.strip()}")
        command = [*private, f"{mounts}\n{script}", self.program]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG)
        return done.returncode, done.stderr

    def test_a_bind_mounted_file_is_written_in_place(self):
        make("etc/hosts", b"hidden")
        bind = "mount --bind outside etc/hosts"
        for mounts, script in (
            (bind, '"$0" a etc/hosts'),
            (bind, '"$0" -af a etc/hosts'),
            (bind, 'ln outside other; "$0" -a a etc/hosts'),
            (bind, 'cat a | "$0" /dev/stdin etc/hosts'),
            (f"mount --bind -o ro etc etc; {bind}", '"$0" -p a etc/hosts'),
            (f"mount -t tmpfs -o size=4k none etc; : >etc/hosts; {bind}", '"$0" a etc/hosts'),
        ):
            with self.subTest(script, mounts=mounts):
                make("a", noise(70_000))
                os.utime("a", ns=LONG_AGO)
                make("outside", noise(90_000))
                self.assertEqual(self.with_mounts(mounts, script), (0, ""))
                self.assertEqual(times("outside") == LONG_AGO, " -" in script)
                self.assert_holds("outside", noise(70_000))
                self.assertEqual(snapshot("etc"), {"hosts": (stat.S_IFREG | 0o644, b"hidden")})

    def test_a_file_is_not_copied_onto_its_own_mount(self):
        make("a")
        make("b", b"hidden")
        status, words = self.with_mounts("mount --bind a b", '"$0" -f a b')
        self.assertEqual((status, read("a")), (1, b"data"))
        self.assertIn("same file", words)

    def test_a_mounted_file_without_room_keeps_its_contents(self):
        make("a", noise(MIB // 2))
        make("b")
        os.mkdir("small")
        mounts = "mount -t tmpfs -o size=64k none small; echo old >small/b; mount --bind small/b b"
        status, words = self.with_mounts(mounts, '"$0" a b || cat b >left')
        self.assertEqual((status, read("left")), (0, b"old\n"))
        self.assertIn("No space left", words)

    def test_a_lack_of_inodes_is_no_reason_to_write_in_place(self):
        make("a")
        os.mkdir("few")
        mounts = "mount -t tmpfs -o nr_inodes=3 none few; echo old >few/b; ln few/b few/other"
        status, words = self.with_mounts(mounts, '"$0" -a a few/b || cat few/other >left')
        self.assertEqual((status, read("left")), (0, b"old\n"))
        self.assertIn("No space left", words)

    def test_a_link_that_would_cross_file_systems_is_a_copy_and_an_error(self):
        make("one/x/a")
        os.mkdir("two")
        os.link("one/x/a", "two/b")
        os.makedirs("dst/x")
        status, words = self.with_mounts("mount -t tmpfs none dst/x", '"$0" -a one/. two/. dst')
        self.assertEqual((status, read("dst/b")), (1, b"data"))
        self.assertIn("hard link", words)


if __name__ == "__main__":
    unittest.main()
