"""CMake's find_package(ringpool), always from somewhere else than it was installed for."""

import os
import re
import shutil

from installed import GREETING, HELLO, PREFIX, ROOT, ROOT_LIB, SOURCE, SPILLER, Case, loaded

BOTH_PROGRAMS = """
add_executable(hello hello.c)
target_link_libraries(hello ringpool::ringpool)
add_executable(spiller spiller.c)
target_link_libraries(spiller ringpool::spill)
"""

ADDS_IN_CPP = """
#include <ringpool.hpp>

int main()
{
	rp::pool pool;

	return pool.submit([] { return 2 + 3; }).get() != 5;
}
"""


class FindPackage(Case):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "moved here"
        for part in "include", "lib":
            shutil.copytree(PREFIX / part, self.prefix / part, symlinks=True)
        self.write("hello.c", HELLO.read_text())
        self.write("spiller.c", SPILLER)

    def remove(self, *patterns):
        for pattern in patterns:
            for path in list(self.prefix.glob(pattern)):
                path.unlink()

    def bare(self, *command):
        """With no variable that leads to PREFIX."""
        return self.here(*command, env=os.environ)

    def configure(self, text, *options, language="C"):
        start = f"cmake_minimum_required(VERSION 3.10)\nproject(user {language})\n"
        self.write("CMakeLists.txt", start + text)
        where = f"-DCMAKE_PREFIX_PATH={self.prefix}"
        return self.bare("cmake", "-GNinja", "-Werror=dev", "-B", "build", where, *options)

    def refusal(self, text, *options):
        with self.assertRaises(AssertionError) as caught:
            self.configure(text, *options)
        return " ".join(str(caught.exception).split())

    def run_both(self, *options):
        """Returns the folders of the libraries that the programs load."""
        finds = "find_package(ringpool 1.1 REQUIRED)\nfind_package(ringpool REQUIRED spill)"
        self.configure(finds + BOTH_PROGRAMS, *options)
        self.bare("ninja", "-C", "build")
        self.assertNotIn(str(PREFIX), (self.folder / "build/build.ninja").read_text())
        self.assertEqual(self.bare("build/hello"), GREETING)
        libraries = loaded(self.folder / "build/spiller", os.environ)
        self.bare("build/spiller")
        return {path.parent for path in libraries}

    def test_shared_only(self):
        self.remove("lib/*.a")
        self.assertEqual(self.run_both(), {(self.prefix / "lib").resolve()})

    def test_static_only(self):
        self.remove("lib/*.so*")
        self.assertEqual(self.run_both(), set())

    def test_static_by_choice(self):
        self.assertEqual(self.run_both("-Dringpool_USE_STATIC_LIBS=ON"), set())

    def test_the_debian_packages_through_the_link_from_lib_to_usr_lib(self):
        self.prefix = self.folder / "merged"
        self.prefix.mkdir()
        (self.prefix / "lib").symlink_to(ROOT / "usr/lib")
        self.assertEqual(self.run_both(), {ROOT_LIB.resolve()})

    def test_a_project_with_only_cpp(self):
        self.write("adds.cpp", ADDS_IN_CPP)
        text = """find_package(ringpool 1.1 REQUIRED)
            add_executable(adds adds.cpp)
            target_link_libraries(adds ringpool::ringpool)"""
        self.configure(text, "-DCMAKE_CXX_STANDARD=17", language="CXX")
        self.bare("ninja", "-C", "build")
        self.bare("build/adds")

    def test_the_guide_needs_no_spill_and_a_missing_part_is_named(self):
        self.remove("lib/*spill*", "include/ringpool/spill.h")
        guide = re.search(r"(?s)```cmake\n(.*?)```", (SOURCE / "docs/installing.md").read_text())
        self.configure(guide[1])
        self.bare("ninja", "-C", "build")
        self.assertEqual(self.bare("build/hello"), GREETING)

        optional = """find_package(ringpool REQUIRED OPTIONAL_COMPONENTS spill)
            message(STATUS "spill: ${ringpool_spill_FOUND}")"""
        self.assertIn("spill: FALSE", self.configure(optional))
        asks = "find_package(ringpool REQUIRED COMPONENTS {})".format
        self.assertIn("libringpool-spill is not installed", self.refusal(asks("spill")))
        self.assertIn('no component "spil"', self.refusal(asks("spil")))
        self.remove("lib/*.a")
        static = "-Dringpool_USE_STATIC_LIBS=ON"
        self.assertRegex(self.refusal(asks("ringpool"), static), r"there is no .*libringpool\.a")

    def test_versions(self):
        accepted = ["1", "1.0", "1.1", "1.1.0 EXACT", "1.0...1.1", "0.9...<2"]
        refused = ["0.9", "1.1.1", "1.2", "2.0", "1.0 EXACT", "1.0...<1.1", "1.2...2"]
        text = "".join(
            f'find_package(ringpool {version} QUIET)\nmessage(STATUS "{version}=${{ringpool_FOUND}}")\n'
            for version in accepted + refused
        )
        found = dict(re.findall(r"(?m)^-- (.*)=(.*)$", self.configure(text)))
        self.assertEqual(found, dict.fromkeys(accepted, "1") | dict.fromkeys(refused, "0"))
