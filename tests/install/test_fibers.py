"""What the assembly of the stack switch must not spoil: backtraces, and the marks of hardening."""

import re
import shutil
import unittest

from installed import PREFIX, SOURCE, STRICT, Case, pkg_config, run

STOPS_IN_A_FIBER = """
#include <ringpool.h>

static void inner(void)
{
}

static void outer(void *arg)
{
	ringpool_sleep(arg != NULL);
	inner();
}

int main(void)
{
	struct ringpool *pool;

	return ringpool_create(&pool, NULL) || ringpool_spawn(pool, 1, outer, NULL) ||
	       ringpool_destroy(pool, RINGPOOL_FOREVER);
}
"""


class Fibers(Case):
    def test_a_backtrace_in_gdb_ends_in_the_entry_frame(self):
        source = self.write("stops.c", STOPS_IN_A_FIBER)
        self.here("cc", "-g", *STRICT, source, *pkg_config("--cflags", "--libs", "ringpool"))
        script = self.write("script", "break inner\nrun\nbacktrace\nkill")
        said = self.here("gdb", "-nx", "-batch", "-x", script, "a.out")
        frames = re.findall(r"(?m)^#\d+ +(?:0x\w+ in )?(\S+)", said)
        self.assertEqual(frames, ["inner", "outer", "ringpool__context_entry"], said)
        self.assertNotIn("Backtrace stopped", said)

    def test_no_stack_is_executable(self):
        whole = ["-Wl,--whole-archive", PREFIX / "lib/libringpool.a", "-Wl,--no-whole-archive"]
        self.here("cc", "-shared", *whole, "-luring", "-o", "whole.so")
        for library in PREFIX / "lib/libringpool.so", self.folder / "whole.so":
            self.assertRegex(run("readelf", "--segments", "--wide", library), r"GNU_STACK.* RW ")

    def marks(self, compiler, option, source):
        self.here(compiler, option, "-c", source, "-o", "marked.o")
        self.assertIn(".note.GNU-stack", self.here("readelf", "--sections", "--wide", "marked.o"))
        return re.findall(r"feature: (.*)", self.here("readelf", "--notes", "marked.o"))

    def compare_marks(self, compiler, assembly, option, choices):
        """With those of a C file, since a library's also depend on the system's start files."""
        if not shutil.which(compiler):
            raise unittest.SkipTest(f"there is no {compiler}")
        plain = self.write("plain.c", "void nothing(void) {}")
        for choice in choices:
            with self.subTest(choice):
                wanted = self.marks(compiler, f"{option}={choice}", plain)
                found = self.marks(compiler, f"{option}={choice}", SOURCE / assembly)
                self.assertEqual(found, wanted)
                self.assertEqual(bool(found), choice != "none")

    def test_x86_64_has_the_marks_of_cet(self):
        choices = ["none", "branch", "return", "full"]
        assembly = "src/os/context/x86_64.S"
        self.compare_marks("x86_64-linux-gnu-gcc", assembly, "-fcf-protection", choices)

    def test_arm64_has_the_marks_of_branch_protection(self):
        choices = ["none", "bti", "pac-ret", "standard"]
        assembly = "src/os/context/arm64.S"
        self.compare_marks("aarch64-linux-gnu-gcc", assembly, "-mbranch-protection", choices)
