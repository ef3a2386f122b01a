"""The man pages, the README and the guides, against the installed library."""

import re
import signal
import socket
import subprocess

from installed import ENV, HANG, HEADERS, PREFIX, SOURCE, STRICT
from installed import Case, declared_calls, pkg_config, run

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
COMPILERS = {"c": ["cc"], "cpp": ["c++", "-std=c++20"]}

SPILL_METRICS = """
#include <ringpool.h>
#include <ringpool/spill.h>
#include <stdio.h>

int main(void)
{
	struct ringpool *pool;
	struct ringpool_spill *spill;
	char *text;

	return ringpool_create(&pool, NULL) || ringpool_spill_open(&spill, pool, "sqlite:db", NULL) ||
	       ringpool_spill_format_metrics(spill, &text) < 0 || puts(text) < 0;
}
"""


def programs(page):
    """Returns the language and the text of each."""
    return re.findall(r"(?ms)^```(c|cpp)\n(.*?)^```$", page.read_text())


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

    def test_each_program_has_a_page_with_every_option(self):
        for program, one_option in (("ringpool-cp", "--depth"), ("ringpool-spill", "--delay")):
            with self.subTest(program):
                page = run("man", program)
                options = re.findall(r"--[\w-]+", run(PREFIX / "bin" / program, "--help"))
                self.assertIn(one_option, options)
                self.assertEqual([option for option in options if option not in page], [])


class Guides(Case):
    def build(self, program):
        language, text = program
        flags = pkg_config("--cflags", "--libs", "ringpool-spill")
        self.here(*COMPILERS[language], *STRICT, self.write(f"program.{language}", text), *flags)

    def output_of(self, program):
        self.build(program)
        return self.here("./a.out")

    def answer_of(self, server, request):
        """Asks while another client is silent. Returns the answer, and the status after SIGTERM."""
        self.build(server)
        with subprocess.Popen(self.folder / "a.out", env=ENV, stderr=subprocess.PIPE) as process:
            try:
                address = "127.0.0.1", int(process.stderr.readline().split(b":")[-1])
                self.enterContext(socket.create_connection(address, HANG))
                with socket.create_connection(address, HANG) as client:
                    client.sendall(request)
                    client.shutdown(socket.SHUT_WR)
                    answer = b"".join(iter(lambda: client.recv(4096), b""))
                process.terminate()
                return answer, process.wait(HANG)
            finally:
                process.kill()

    def test_every_program_compiles_and_runs(self):
        servers = {  # what each does with the request "0"
            "README.md": (b"0\n", -signal.SIGTERM),
            "servers.md": (b"root\n", 0),
            "cpp.md": (b"Hello, 0\n", 0),
        }
        for page in PAGES:
            if page.name == "tutorial.md":  # its program grows in steps: see test_tutorial.py
                continue
            for program in programs(page):
                with self.subTest(page.name):
                    if "listening on" in program[1]:
                        self.assertEqual(self.answer_of(program, b"0\n"), servers.pop(page.name))
                    else:
                        self.assertTrue(self.output_of(program))
        self.assertEqual(servers, {})

    def test_every_name_exists(self):
        files = [*HEADERS, *PREFIX.glob("include/**/*.hpp"), *SOURCE.glob("src/package/*.cmake.in")]
        text = "".join(file.read_text() for file in files).replace("${component}", "spill")
        known = set(re.findall(r"\w+", text))
        observing = next(page for page in PAGES if page.name == "observing.md")
        for metrics in (programs(observing)[0], ("c", SPILL_METRICS)):
            known.update(re.findall(r"(?m)^ringpool_\w+", self.output_of(metrics)))
        known.update(re.findall(r"RINGPOOL_\w+", run(PREFIX / "bin/ringpool-spill", "--help")))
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
