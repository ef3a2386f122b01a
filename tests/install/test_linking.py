"""Each way to build a program with ringpool."""

import errno
import os
import re

from installed import (
    CHECKOUT,
    GREETING,
    HEADERS,
    HELLO,
    PREFIX,
    SOURCE,
    SPILLER,
    STRICT,
    Case,
    declared_calls,
    dynamic,
    pkg_config,
    run,
)

SAYS_ITS_DRIVER = """
#include <ringpool.h>
#include <stdio.h>

#ifdef OF_1_0 /* what the linker wrote into a program then */
__asm__(".symver ringpool_create, ringpool_create@RINGPOOL_1.0");
#endif

int main(void)
{
	struct ringpool *pool;
	const int err = ringpool_create(&pool, NULL);

	if (err)
		return printf("%d", err) < 0;
	printf("%s", ringpool_driver_name(ringpool_get_driver(pool)));
	return ringpool_destroy(pool, RINGPOOL_FOREVER);
}
"""


def symbols(*arguments):
    listing = run("nm", "--defined-only", "--extern-only", *arguments)
    return set(re.findall(r"(?m)^\w+ [^A] (\S+)$", listing))


class Programs(Case):
    def test_pkg_config_shared(self):
        self.here("cc", *STRICT, HELLO, *pkg_config("--cflags", "--libs", "ringpool"))
        self.assertEqual(self.here("./a.out"), GREETING)
        self.assertIn("libringpool.so.1", dynamic(self.folder / "a.out", "NEEDED"))

    def test_pkg_config_static(self):
        self.here("cc", "-static", HELLO, *pkg_config("--static", "--cflags", "--libs", "ringpool"))
        self.assertEqual(self.here("./a.out"), GREETING)
        self.assertEqual(dynamic(self.folder / "a.out", "NEEDED"), [])

    def test_the_spill_shared_and_static(self):
        source = self.write("spiller.c", SPILLER)
        for compiler, query in (([], []), (["-static"], ["--static"])):
            with self.subTest(compiler):
                flags = pkg_config(*query, "--cflags", "--libs", "ringpool-spill")
                self.here("cc", *compiler, source, *flags)
                self.here("./a.out")
                (self.folder / "db").unlink()

    def test_cmake_through_pkg_config(self):
        self.write(
            "CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.10)
            project(hello C)
            find_package(PkgConfig REQUIRED)
            pkg_check_modules(RINGPOOL REQUIRED IMPORTED_TARGET ringpool)
            add_executable(hello {HELLO})
            target_link_libraries(hello PkgConfig::RINGPOOL)""",
        )
        self.here("cmake", "-B", "build")
        self.here("cmake", "--build", "build")
        self.assertEqual(self.here("build/hello"), GREETING)

    def test_a_meson_subproject_from_git(self):
        self.write("hello.c", HELLO.read_text())
        self.write("spiller.c", SPILLER)
        self.write(
            "meson.build",
            """project('hello', 'c')
            executable('hello', 'hello.c', dependencies: dependency('ringpool'))
            executable('spiller', 'spiller.c', dependencies: dependency('ringpool-spill'))""",
        )
        self.write(
            "subprojects/ringpool.wrap",
            f"[wrap-git]\nurl = {CHECKOUT.as_uri().replace('%', '%%')}\nrevision = HEAD\n"
            "[provide]\ndependency_names = ringpool, ringpool-spill\n",
        )
        options = ["--wrap-mode=forcefallback", "-Ddebug=false"]
        self.here("meson", "setup", *options, "build", env=os.environ)
        self.here("ninja", "-C", "build", "hello", "spiller", env=os.environ)
        self.assertEqual(self.here("build/hello", env=os.environ), GREETING)
        self.here("build/spiller", env=os.environ)

    def test_cpp_links_and_the_versions_agree(self):
        source = self.write(
            "version.cpp",
            """#include <cstdio>
            #include <ringpool.h>
            int main()
            {
                std::puts(ringpool_version_string());
                return ringpool_version() != RINGPOOL_VERSION;
            }""",
        )
        self.here("c++", *STRICT, source, *pkg_config("--cflags", "--libs", "ringpool"))
        self.assertEqual(self.here("./a.out"), run("pkg-config", "--modversion", "ringpool"))

    def test_each_header_compiles_alone(self):
        self.assertIn(PREFIX / "include/ringpool/spill.h", HEADERS)
        for header in HEADERS:
            name = header.relative_to(PREFIX / "include")
            source = self.write("alone", f"#include <{name}>\n#include <{name}>\n")
            for language in (["-xc", "-std=c11"], ["-xc++", "-std=c++17"]):
                with self.subTest(header=name, language=language):
                    self.here("cc", *language, *STRICT, f"-I{PREFIX}/include", "-c", source)

    def test_only_a_program_linked_against_1_0_does_not_fall_back_unasked(self):
        cflags, libs = pkg_config("--cflags", "ringpool"), pkg_config("--libs", "ringpool")
        source = self.write("says.c", SAYS_ITS_DRIVER)
        self.here("cc", "-D_GNU_SOURCE", SOURCE / "tests/support/with_driver.c", "-luring", "-o", "with")
        self.here("cc", *cflags, source, *libs, "-o", "new")
        self.here("cc", *cflags, source, PREFIX / "lib/libringpool.a", "-luring", "-o", "static")
        self.here("cc", *cflags, "-DOF_1_0", source, *libs, "-o", "old")
        for program in "./new", "./static":
            self.assertEqual(self.here("./with", "forbidden", program), "epoll")
        self.assertEqual(self.here("./with", "forbidden", "./old"), str(-errno.EPERM))
        asked = self.here("./with", "forbidden", "env", "RINGPOOL_DRIVER=epoll", "./old")
        self.assertEqual(asked, "epoll")

    def test_the_archive_goes_whole_into_another_shared_library(self):
        whole = ["-Wl,--whole-archive", PREFIX / "lib/libringpool.a", "-Wl,--no-whole-archive"]
        self.here("cc", "-shared", *whole, "-luring", "-o", "plugin.so")
        self.assertIn("ringpool_create", symbols("--dynamic", self.folder / "plugin.so"))

    def test_ringpool_cp_is_installed(self):
        self.here(PREFIX / "bin/ringpool-cp", HELLO, "copy")
        self.assertEqual((self.folder / "copy").read_text(), HELLO.read_text())

    def test_ringpool_spill_is_installed_and_needs_no_library_path(self):
        def spill(*arguments):
            return self.here(PREFIX / "bin/ringpool-spill", *arguments, env=os.environ)

        job = spill("sqlite:db", "submit", "mail", "hello").strip()
        self.assertEqual(spill("sqlite:db", "show", job, "--payload"), "hello")
        version = run("pkg-config", "--modversion", "ringpool-spill")
        self.assertEqual(spill("--version"), f"ringpool-spill {version}")


class Libraries(Case):
    def test_exactly_the_public_calls_are_exported_with_versions(self):
        spill = declared_calls(PREFIX / "include/ringpool/spill.h")
        core = set().union(*map(declared_calls, HEADERS)) - spill
        for name, calls in (("ringpool", core), ("ringpool-spill", spill)):
            library = PREFIX / f"lib/lib{name}.so"
            exported = [re.split("@@?", symbol) for symbol in symbols("--dynamic", library)]
            self.assertEqual({call for call, _version in exported}, calls)
            self.assertEqual(dynamic(library, "SONAME"), [f"lib{name}.so.1"])

    def test_the_archives_keep_to_our_prefix(self):
        found = symbols(PREFIX / "lib/libringpool.a", PREFIX / "lib/libringpool-spill.a")
        self.assertIn("ringpool_create", found)
        strays = {name for name in found if not name.startswith(("ringpool_", "_.stapsdt"))}
        self.assertEqual(strays, set())

    def test_the_core_needs_only_libc_and_liburing(self):
        needed = dynamic(PREFIX / "lib/libringpool.so", "NEEDED")
        names = {name.split(".")[0] for name in needed if not name.startswith("ld-")}
        self.assertEqual(names, {"libc", "liburing"})

    def test_every_probe_fires(self):
        probes = ["accept", "start", "complete", "saturated", "worker_start", "worker_stop"]
        script = [f"tbreak -probe-stap ringpool:{probe}" for probe in probes]
        script += ["run", *["continue"] * (len(probes) - 1), "kill"]
        path = self.write("script", "\n".join(script))
        sources, common = SOURCE.glob("examples/overload/*.c"), SOURCE / "examples/common"
        flags = ["-D_GNU_SOURCE", f"-I{common}", f"-I{PREFIX}/include"]
        self.here("cc", *flags, *sources, PREFIX / "lib/libringpool.a", "-luring")
        said = self.here("gdb", "-nx", "-batch", "-x", path, "a.out")
        hits = re.findall(r"emporary breakpoint (\d)(?:\.\d+)?, ", said)
        self.assertEqual(sorted(hits), list("123456"), said)
