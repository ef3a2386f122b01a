"""The man pages, the README and the guides, against the installed library."""

import re

from installed import HEADERS, HELLO, PREFIX, SOURCE, STRICT, Case, declared_calls, pkg_config, run

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]


def programs(page):
    return re.findall(r"(?ms)^```c\n(.*?)^```$", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class ManPages(Case):
    def test_man_finds_every_call(self):
        for call in set().union(*map(declared_calls, HEADERS)):
            with self.subTest(call):
                page = PREFIX / f"share/man/man3/{call}.3"
                self.assertRegex(page.read_text(), rf"(?m)^\.SS {call}$")
        self.assertIn("completes exactly once", " ".join(run("man", "ringpool_submit").split()))

    def test_the_overview_leads_to_every_family(self):
        families = {page.stem for page in PREFIX.glob("share/man/man3/ringpool-*.3")}
        self.assertEqual(set(re.findall(r"(ringpool-\w+)\(3\)", run("man", "ringpool"))), families)

    def test_the_copier_has_a_page_with_every_option(self):
        page = run("man", "ringpool-cp")
        options = re.findall(r"--[\w-]+", run(PREFIX / "bin/ringpool-cp", "--help"))
        self.assertIn("--depth", options)
        self.assertEqual([option for option in options if option not in page], [])


class Guides(Case):
    def output_of(self, program):
        flags = pkg_config("--cflags", "--libs", "ringpool-spill")
        self.here("cc", *STRICT, self.write("program.c", program), *flags)
        return self.here("./a.out")

    def test_every_program_compiles_and_runs(self):
        for page in PAGES:
            for program in programs(page):
                with self.subTest(page.name):
                    self.assertTrue(self.output_of(program))

    def test_the_readme_shows_hello(self):
        self.assertEqual(programs(PAGES[0]), [HELLO.read_text()])

    def test_every_name_exists(self):
        known = set(re.findall(r"\w+", "".join(header.read_text() for header in HEADERS)))
        observing = next(page for page in PAGES if page.name == "observing.md")
        known.update(re.findall(r"(?m)^ringpool_\w+", self.output_of(programs(observing)[0])))
        for page in PAGES:
            named = set(re.findall(r"`((?:ringpool|RINGPOOL)_\w*[^\W_])[`(]", page.read_text()))
            self.assertEqual(named - known, set(), page.name)

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=path, anchor=anchor):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_each_guide_is_listed_and_installed(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text())
            self.assertTrue((PREFIX / "share/doc/ringpool" / page.name).exists(), page.name)
