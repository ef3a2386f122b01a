"""ringpool-cp, as a user meets it."""

import contextlib
import fcntl
import os
import resource
import select
import signal
import stat
import subprocess
import tempfile
import unittest
from pathlib import Path

from cp import EXAMPLES, GIB, HANG, KIB, MIB, ROOT, STOP_SIGNALS
from cp import Case, make, mode_of, noise, read, snapshot
from sandbox import SANDBOXED
from servers import stop_process, wait_until


class Contents(Case):
    def test_every_size_around_a_block(self):
        sizes = [0, 1, 4095, 4096, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, MIB, 9 * MIB + 7]
        for size in sizes:
            make(str(size), noise(size))
        os.mkdir("out")
        self.copy(*map(str, sizes), "out")
        for size in sizes:
            self.assert_holds(f"out/{size}", noise(size))

    def test_any_depth_and_block_size(self):
        make("a", noise(70001))
        for depth, size in (("1", "4k"), ("3", "777"), ("1024", "64K"), ("2", "1MiB")):
            self.copy("--depth", depth, f"--block-size={size}", "a", size)
            self.assert_holds(size, noise(70001))

    def test_holes_stay_holes_past_4_gib(self):
        offsets = [MIB * (i + 1) for i in range(300)] + [4 * GIB - 3, 5 * GIB]
        with open("a", "wb") as file:
            for offset in offsets:
                os.pwrite(file.fileno(), b"%016d" % offset, offset)
            file.truncate(6 * GIB)
        self.copy("a", "b")
        self.assertEqual(os.stat("b").st_size, 6 * GIB)
        self.assertLess(os.stat("b").st_blocks * 512, os.stat("a").st_blocks * 512 + MIB)
        with open("b", "rb") as file:
            for offset in offsets:
                self.assertEqual(os.pread(file.fileno(), 18, offset - 1), b"\0%016d\0" % offset)

    def test_holes_reach_a_pipe_as_zeros(self):
        make("a")
        os.truncate("a", MIB)
        self.assertTrue(self.copy("a", "/dev/stdout") == b"data".ljust(MIB, b"\0"))

    def test_files_that_misreport_their_size(self):
        for path in ("/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/online"):
            self.assertNotEqual(os.stat(path).st_size, len(read(path)))
            self.copy("--block-size", "64", path, ".")
            self.assert_holds(os.path.basename(path), read(path))

    def test_a_file_that_grows_or_shrinks_is_copied_to_its_end(self):
        for size in (3 * MIB, 5 * MIB):
            make("a", noise(4 * MIB))
            process = self.start("a", "/dev/stdout")
            first = os.read(process.stdout.fileno(), 1)  # the full pipe now holds the copy up
            os.truncate("a", size)
            self.assertTrue(first + self.finish(process) == read("a"))

    def test_pipe_to_file_and_to_pipe(self):
        data = noise(3 * MIB + 1)
        self.copy("/dev/stdin", "b", data=data)
        self.assert_holds("b", data)
        self.assertTrue(self.copy("/dev/stdin", "/dev/stdout", data=data) == data)

    def test_named_pipes_wait_for_their_peers(self):
        os.mkfifo("in")
        os.mkfifo("out")
        process = self.start("in", "out")
        with open("in", "wb", buffering=0) as writer, open("out", "rb", buffering=0) as reader:
            writer.write(b"early")
            self.assertEqual(reader.read(5), b"early")
        self.finish(process)
        self.assertTrue(Path("out").is_fifo())

    def test_a_sandbox_without_io_uring_or_nameless_files(self):
        make("src/new", noise(3 * MIB))
        make("src/old", b"replaced")
        make("dst/src/old", b"old")
        for number in range(50):
            make(f"src/{number}", noise(number))
        subprocess.run([self.program, "-r", "src", "dst"], check=True, timeout=HANG, **SANDBOXED)
        self.assertEqual(snapshot("dst/src"), snapshot("src"))

    def test_dev_null(self):
        make("a")
        self.give_up_root()
        self.copy("--sync", "a", "/dev/null")
        self.copy("/dev/null", "a")
        self.assert_holds("a", b"")

    def test_redirected_stdout_is_appended_to(self):
        make("a")
        make("log", b"old ")
        with open("log", "ab") as log:
            self.copy("a", "/dev/stdout", stdout=log)
            log.write(b" new")
        self.assert_holds("log", b"old data new")

    def test_sync(self):
        make("src/sub/a")
        make("src/b", noise(2 * MIB))
        self.copy("-r", "--sync", "src", "dst")
        self.assertEqual(snapshot("dst"), snapshot("src"))


class Arguments(Case):
    def test_same_results_as_cp(self):
        for number, line in enumerate((
            "a new", "a b", "a dir", "a dir/", "a b dir", "a new/", "a b/", "a/ new", "a b new",
            "a a dir", "a src/a dir", "a missing b dir", "a missing/new", "a to-b", "a to-dir",
            "a dangling", "to-b new", "dangling new", "src new", "src a dir", "-- -n new",
            "a new -r", "-r src new", "-r src/ new/", "-r src dir", "-r src/ dir", "-r src/. dir",
            "-r src/. new", "-r src/sub/.. dir", "-r src a", "-r src to-dir", "-r src dangling",
            "-r src missing/new", "-r src old", "-r src/. old/src/. dir", "-r src old/src dir",
            "-r to-b new", "-r to-b a", "-r to-b b", "-r to-b to-b", "-r dangling dir",
            "-r to-dir new", "-r to-dir/ new", "-R src clash", "-r a clash",
        )):  # fmt: skip
            results = []
            for program in ("cp", self.program):
                os.chdir(tempfile.mkdtemp(prefix=str(number), dir=self.home))
                for path in "a b -n src/a src/sub/c dir/d old/src/a clash/src/sub clash/a/e".split():
                    make(path, path.encode())
                for link, text in (("to-b", "b"), ("to-dir", "dir"), ("dangling", "nowhere")):
                    os.symlink(text, link)
                done = subprocess.run([program, *line.split()], capture_output=True, timeout=HANG)
                results.append((done.returncode, snapshot()))
            with self.subTest(line):
                self.assertEqual(*results)

    def test_a_file_onto_itself(self):
        make("a")
        os.link("a", "hard")
        os.symlink("a", "soft")
        for target in ("a", "./a", ".", "hard", "soft"):
            self.refuses(["a", target], "'a' and", "same file")

    def test_a_directory_into_itself(self):
        make("src/sub/a")
        os.symlink("src/sub", "inside")
        for target in ("src", "src/new", "src/sub", "inside", "inside/new", "."):
            self.refuses(["-r", "src", target], "'src' into itself")

    def test_mistakes_are_named(self):
        make("a")
        self.refuses([], "missing source")
        self.refuses(["a"], "missing target after 'a'")
        self.refuses(["a", ""], "''", "No such file")
        self.refuses([".", "b"], "use -r")
        self.refuses(["-rxv", "a", "b"], "unknown option '-x'")
        self.refuses(["--fast", "a", "b"], "unknown option '--fast'")
        self.refuses(["a", "b", "--depth"], "'--depth' needs a value")
        self.refuses(["--depth=1024", "--block-size=1M", "a", "b"], "more than 256M")
        for value in ("0", "-1", "1k", "1025", "", "99999999999999999999"):
            self.refuses(["--depth", value, "a", "b"], "--depth", f"'{value}'")
        for value in ("0", "-4k", "4x", "4kk", "1.5M", "1G", "18014398509481985k"):
            self.refuses(["--block-size", value, "a", "b"], "--block-size", f"'{value}'")

    def test_help(self):
        self.assertIn(b"--block-size SIZE", self.copy("--help"))

    def test_names_are_escaped_in_messages(self):
        make("é\n\x1b[2J'\udcff")
        shown = r"'é\n\033[2J\'\377'"
        self.assertEqual(self.copy("-v", *os.listdir(), "b").decode(), f"{shown} -> 'b'\n")
        self.refuses(["no\rsuch%s", "b"], r"'no\rsuch%s'", "No such file")


class Permissions(Case):
    def test_a_new_file_has_the_source_mode_less_the_umask(self):
        for mode, expected in ((0o600, 0o600), (0o444, 0o444), (0o777, 0o755), (0o4755, 0o755)):
            make(f"a{mode}", mode=mode)
            self.copy(f"a{mode}", f"b{mode}")
            self.assertEqual(mode_of(f"b{mode}"), expected)

    def test_a_replaced_file_keeps_its_mode_and_owner(self):
        make("a", mode=0o755)
        make("b", b"longer than the new", 0o662)
        owner = (1234, 5678) if ROOT else (os.geteuid(), os.getegid())
        os.chown("b", *owner)
        self.copy("a", "b")
        self.assertEqual(snapshot()["b"], (stat.S_IFREG | 0o662, b"data"))
        self.assertEqual((os.stat("b").st_uid, os.stat("b").st_gid), owner)
        self.assertEqual(sorted(os.listdir()), ["a", "b"])

    def test_a_replaced_file_keeps_its_extended_attributes(self):
        make("a")
        make("b", b"old")
        try:
            os.setxattr("b", "user.note", b"kept")
        except OSError as error:
            self.skipTest(error.strerror)
        self.copy("a", "b")
        self.assertEqual((read("b"), os.getxattr("b", "user.note")), (b"data", b"kept"))

    def test_an_unwritable_target_is_kept(self):
        make("a")
        make("b", b"old", 0o444)
        os.mkdir("locked", 0o555)
        self.give_up_root()
        self.refuses(["a", "b"], "'b'", "Permission denied")
        self.refuses(["a", "locked"], "'locked/a'", "Permission denied")

    def test_read_only_directories_are_filled(self):
        make("src/sub/deeper/a", mode=0o400)
        for folder, mode in (("src/sub/deeper", 0o500), ("src/sub", 0o1555), ("src", 0o555)):
            os.chmod(folder, mode)
        self.give_up_root()
        self.copy("-r", "src", "dst")
        self.assertEqual((mode_of("dst"), snapshot("dst")), (0o555, snapshot("src")))

    def test_what_is_unreadable_is_named_and_the_rest_is_copied(self):
        make("src/good")
        make("src/secret", mode=0)
        os.mkdir("src/shut", 0)
        self.give_up_root()
        self.fails(["-r", "src", "dst"], "'src/secret'", "'src/shut'", "Permission denied")
        self.assertEqual(os.listdir("dst"), ["good"])


class Trees(Case):
    def test_every_kind_of_entry_and_name_twice(self):
        for name in ("a b", "-r", "line\nbreak", "\udcff\udcfe", "n" * 255, "d" * 255 + "/.hidden"):
            make(f"src/{name}", os.fsencode(name), 0o750)
        os.mkdir("src/empty", 0o700)
        os.mkfifo("src/fifo", 0o640)
        os.mknod("src/socket", stat.S_IFSOCK | 0o600)
        for link, text in (("l" * 255, "a b"), ("dangling", "nowhere"), ("up", ".."), ("me", "me")):
            os.symlink(text, f"src/{link}")
        for _ in range(2):
            self.copy("-r", "src/.", "dst")
            self.assertEqual(snapshot("dst"), snapshot("src"))

    def test_a_device_is_made_anew_and_not_read(self):
        process = self.start("-r", "/dev/zero", "zero", limits={resource.RLIMIT_FSIZE: MIB})
        err = process.communicate(timeout=HANG)[1]
        if process.returncode == 0:
            self.assertEqual(os.stat("zero").st_rdev, os.stat("/dev/zero").st_rdev)
        else:
            self.assertIn(b"cannot create 'zero': Operation not permitted", err)

    def test_wide_and_deep_with_few_descriptors(self):
        for i in range(1100):
            make(f"src/flat/{i}", noise(i))
        for i in range(300):
            make(f"src/{i}/a", noise(i))
            make("src/deep/" + "d/" * i + "a", noise(i))
        for limit in (32, 1024):
            self.copy("-r", "src", str(limit), limits={resource.RLIMIT_NOFILE: limit})
            self.assertTrue(snapshot(str(limit)) == snapshot("src"))

    def test_a_path_past_the_system_limit_is_an_error(self):
        subprocess.run(["mkdir", "-p", "src/" + ("d" * 255 + "/") * 17], check=True)
        self.fails(["-r", "src", "dst"], "File name too long")

    def test_verbose_names_each_copy(self):
        make("src/sub/a")
        lines = self.copy("-rv", "src", "dst").decode().splitlines()
        self.assertEqual(lines, [f"'src{end}' -> 'dst{end}'" for end in ("", "/sub", "/sub/a")])


class Failures(Case):
    def test_a_full_device(self):
        make("a")
        self.give_up_root()
        self.refuses(["a", "/dev/full"], "cannot write '/dev/full': No space left")
        with open("/dev/full", "wb") as full:
            self.fails(["-v", "a", "b"], "standard output", stdout=full)

    def test_a_write_that_fails_halfway_leaves_things_as_they_were(self):
        make("a", noise(3 * MIB))
        make("old")
        limits = {resource.RLIMIT_FSIZE: MIB + 5}
        for target in ("old", "new"):
            self.refuses(["a", target], f"'{target}': File too large", limits=limits)
        with open("old", "ab") as old:
            self.refuses(["a", "/dev/stdout"], "File too large", limits=limits, stdout=old)

    def test_a_read_that_fails(self):
        make("old")
        self.refuses(["/proc/self/mem", "old"], "cannot read '/proc/self/mem': Input/output")

    def test_a_reader_that_leaves(self):
        make("a", noise(MIB))
        process = self.start("a", "/dev/stdout")
        os.read(process.stdout.fileno(), 1)
        process.stdout.close()
        self.assertEqual(process.wait(HANG), 1)
        self.assertIn(b"'/dev/stdout': Broken pipe", process.stderr.read())

    def start_halfway(self, target, **how):
        process = self.start("/dev/stdin", target, **how)
        process.stdin.write(noise(MIB))  # more than a pipe holds, so the copy is under way
        process.stdin.flush()
        return process

    def test_signals_leave_things_as_they_were(self):
        make("old")
        before = snapshot()
        for number in (*STOP_SIGNALS, signal.SIGKILL):
            for target in ("old", "new"):
                process = self.start_halfway(target)
                process.send_signal(number)
                self.assertEqual(process.wait(HANG), -number)
                self.assertEqual(snapshot(), before)
                if number != signal.SIGKILL:
                    cause = f"'{target}' interrupted: {signal.strsignal(number)}\n"
                    self.assertEqual(process.stderr.read().decode(), f"ringpool-cp: copy to {cause}")

    def test_ctrl_c_that_also_ends_the_input_publishes_nothing(self):
        process = self.start_halfway("new")
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        self.assertEqual((process.wait(HANG), os.listdir()), (-signal.SIGINT, []))

    def test_ctrl_c_while_a_pipe_has_no_reader(self):
        os.mkfifo("in")
        os.mkfifo("out")
        process = self.start("in", "out")
        with open("in", "wb"):
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(HANG), -signal.SIGINT)
        self.assertIn(b"interrupted", process.stderr.read())

    def test_nohup_is_respected(self):
        process = self.start_halfway("new", ignore=[signal.SIGHUP])
        process.send_signal(signal.SIGHUP)
        self.finish(process, b"end")
        self.assert_holds("new", noise(MIB) + b"end")


class JobControl(Case):
    """Ctrl-Z and fg interrupt whatever the copy is waiting in."""

    def suspend_and_resume(self, process):
        def is_waiting():
            threads = Path(f"/proc/{process.pid}/task").iterdir()
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                states = [(t / "stat").read_text().rpartition(") ")[2][0] for t in threads]
                return len(states) > 1 and set(states) == {"S"}
            return False

        for _ in range(5):
            wait_until(lambda: process.poll() is not None or is_waiting(), "all its threads sleep")
            if process.returncode is not None:
                self.fail(process.stderr.read())
            stop_process(process)
            process.send_signal(signal.SIGCONT)

    def peer(self, *command):
        """Another process opens the FIFO, since that would wait for ever if the copy has failed."""
        process = self.enterContext(subprocess.Popen(command))
        self.addCleanup(process.kill)
        return process

    def test_while_a_source_has_no_writer(self):
        make("a", noise(MIB))
        os.mkfifo("in")
        process = self.start("in", "b")
        self.suspend_and_resume(process)
        self.peer("cp", "a", "in")
        self.finish(process)
        self.assert_holds("b", noise(MIB))

    def test_while_a_target_has_no_reader(self):
        make("a", noise(MIB))
        os.mkfifo("out")
        process = self.start("a", "out")
        self.suspend_and_resume(process)
        reader = self.peer("cp", "out", "b")
        self.finish(process)
        reader.wait(HANG)
        self.assert_holds("b", noise(MIB))

    def test_while_one_pipe_is_empty_and_while_the_other_is_full(self):
        process = self.start("/dev/stdin", "/dev/stdout")
        self.suspend_and_resume(process)
        data = noise(fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ) + 1)
        process.stdin.write(data)
        process.stdin.flush()
        self.suspend_and_resume(process)
        self.assertTrue(self.finish(process) == data)


class Progress(Case):
    def test_a_terminal_shows_rate_and_time_left_and_a_pipe_nothing(self):
        make("a", noise(2 * MIB))
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        quiet = self.start("--block-size=4k", "a", "/dev/stdout")
        shown = self.start("--block-size=4k", "a", "/dev/stdout", stderr=terminal)

        def read_until(text):
            seen = b""
            while text not in seen:
                self.assertTrue(select.select([screen], [], [], HANG)[0])
                seen += os.read(screen, 4096)
            return seen

        self.assertRegex(read_until(b"left"), rb"\d+%  .* of 2.0 MiB  .*B/s  \d+:\d\d:\d\d left")
        self.finish(shown)
        read_until(b"\r\x1b[K")
        self.finish(quiet)


class Hello(unittest.TestCase):
    def test_greets(self):
        out = subprocess.check_output([EXAMPLES / "hello"], timeout=HANG)
        self.assertEqual(out, b"Hello from a task, through a ring\n")


if __name__ == "__main__":
    unittest.main()
