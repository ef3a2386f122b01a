"""The Debian packages, unpacked and never installed, and what a build makes unasked."""

import json
import signal
import subprocess
from unittest import mock

import test_manual
from installed import CLONE, DEBS, ENV, HELLO, PREFIX, ROOT, ROOT_ENV, ROOT_LIB, SOURCE
from installed import Case, loaded, run


def package(name):
    (path,) = DEBS.glob(f"{name}_*.deb")
    return path


def depends(name):
    listed = run("dpkg-deb", "--field", package(name), "Depends")
    return {entry.split()[0] for entry in listed.split(",")}


def files(name):
    lines = run("dpkg-deb", "--contents", package(name)).splitlines()
    return {line.split()[5] for line in lines if not line.startswith("d")}


class Packages(Case):
    build = test_manual.Guides.build
    output_of = test_manual.Guides.output_of
    answer_of = test_manual.Guides.answer_of

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(ENV, ROOT_ENV))

    def test_lintian_finds_no_error_and_no_warning(self):
        # That one asks for the number of a request in Debian's own bug tracker.
        options = ["--fail-on=error,warning", "--suppress-tags=initial-upload-closes-no-bugs"]
        run("lintian", *options, *DEBS.glob("*.changes"))

    def test_the_programs_of_the_readme_run(self):
        programs = test_manual.programs(SOURCE / "README.md")
        self.assertTrue(programs)
        for program in [*programs, ("c", HELLO.read_text())]:
            if "listening on" in program[1]:
                self.assertEqual(self.answer_of(program, b"0\n"), (b"0\n", -signal.SIGTERM))
            else:
                self.assertTrue(self.output_of(program))
            folders = {path.parent for path in loaded(self.folder / "a.out")}
            self.assertEqual(folders, {ROOT_LIB.resolve()})

    def test_the_tools_and_the_manual_work(self):
        self.here(ROOT / "usr/bin/ringpool-cp", HELLO, "copy")
        self.assertEqual((self.folder / "copy").read_text(), HELLO.read_text())
        spill = [ROOT / "usr/bin/ringpool-spill", "sqlite:db"]
        job = self.here(*spill, "submit", "mail", "hello").strip()
        self.assertEqual(self.here(*spill, "show", job, "--payload"), "hello")
        self.assertIn("ringpool_submit", run("man", "ringpool_submit"))

    def test_the_core_brings_no_store_with_it(self):
        self.assertEqual(depends("libringpool1"), {"libc6", "liburing2"})
        self.assertEqual(depends("libringpool-dev"), {"libringpool1", "liburing-dev"})

    def test_each_header_is_in_one_package(self):
        core, spill = files("libringpool-dev"), files("libringpool-spill-dev")
        headers = {f"./usr/{path.relative_to(SOURCE)}" for path in SOURCE.glob("include/**/*.h*")}
        self.assertEqual(headers - core, {"./usr/include/ringpool/spill.h"})
        self.assertEqual(headers - core, headers & spill)

    def test_the_changelog_has_this_version(self):
        version = run("dpkg-deb", "--field", package("libringpool1"), "Version").split("-")[0]
        self.assertEqual(version, run("pkg-config", "--modversion", "ringpool").strip())

    def test_what_links_with_it_depends_on_1_1(self):
        symbols = run("dpkg-deb", "--info", package("libringpool1"), "symbols")
        self.assertIn(" ringpool_create@RINGPOOL_1.1 1.1.0\n", symbols)
        self.assertIn(" ringpool_create@RINGPOOL_1.0 1.0.0\n", symbols)

    def test_the_script_names_what_is_wrong_with_its_argument(self):
        script = SOURCE / "src/package/build-debs"
        self.write("text", "no archive")
        self.here("tar", "-cf", "other.tar", "-C", PREFIX, "include")
        causes = {"absent": "no file", "text": "cannot unpack", "other.tar": "not a release"}
        for name, cause in causes.items():
            done = subprocess.run([script, name], cwd=self.folder, capture_output=True, text=True)
            self.assertEqual(done.returncode, 2)
            self.assertIn(cause, done.stderr)


class DefaultBuild(Case):
    def test_it_builds_only_the_programs_that_it_installs(self):
        targets = json.loads(run("meson", "introspect", "--targets", CLONE / "build"))
        programs = {target["name"] for target in targets if target["type"] == "executable"}
        self.assertEqual(programs, {"ringpool-cp", "ringpool-spill"})
        self.assertEqual([t["name"] for t in targets if "/tests/" in t["defined_in"]], [])
