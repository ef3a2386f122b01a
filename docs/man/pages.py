"""Makes the manual's pages from the public headers, so that each fact is written once.

A header opens with a comment whose first line is "Title: summary.", and becomes one page. Each
declaration follows a /** comment */, which may use `code` and lists. A call without one is an error.
"""

import argparse
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

CALL = re.compile(r"^RINGPOOL_API [^(;]*?(\w+)\(", re.MULTILINE)
# A comment, then its code: a type with a body, or everything up to a blank line.
ENTRY = re.compile(r"^/\*\*(.*?)\*/\n((?:struct|enum) \w+ \{.*?^\};|.*?(?=^$))", re.DOTALL | re.M)
SUBJECT = re.compile(r"((?:struct|enum) \w+) \{|#define (\w+)|[^(]*?(\w+)\(")
# `code`, a call, one of our constants, or a page of another manual.
MARKUP = re.compile(r"`([^`]+)`|(\b\w+(?=\(\d?\))|\bRINGPOOL_\w+)")


class Entry(NamedTuple):
    comment: str
    code: str


class Header:
    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8")
        opening, *self.entries = (
            Entry(textwrap.dedent(re.sub(r"(?m)^ \*", "", comment)).strip(), code.rstrip())
            for comment, code in ENTRY.findall(text)
        )
        first_line, _, self.introduction = opening.comment.partition("\n\n")
        self.summary = first_line.partition(": ")[2].rstrip(".")
        self.file = path.name
        self.page = f"ringpool-{path.stem}"
        self.calls: list[str] = CALL.findall(text)

        if not self.summary:
            sys.exit(f'{path}: the first comment must begin "Title: summary."')
        documented = {call[1] for entry in self.entries if (call := CALL.match(entry.code))}
        if missing := [call for call in self.calls if call not in documented]:
            sys.exit(f"{path}: no /** comment */ for {', '.join(missing)}")


def escape(text: str) -> str:
    return re.sub(r"([\\*_])", r"\\\1", text)


def prose(comment: str) -> str:
    """scdoc has paragraphs and lists as the comments do, but reads a line's first character."""
    joined = re.sub(r"(?<!\n)\n(?!\n|- ) *", " ", comment)
    pieces = MARKUP.split(joined)  # plain, code, name, plain, ...
    styles = ("{}", "_{}_", "*{}*")
    text = "".join(styles[i % 3].format(escape(piece)) for i, piece in enumerate(pieces) if piece)
    return re.sub(r"(?m)^(?!- )([-.#\[|:;'])", r"\\\1", text.replace(":\n- ", ":\n\n- "))


def literal(code: str) -> str:
    return "```\n" + code.expandtabs().replace("\\", "\\\\") + "\n```"


def describe(entry: Entry) -> str:
    subject = SUBJECT.match(entry.code)
    assert subject, entry.code
    title = subject[1] or subject[2] or subject[3]
    code = entry.code
    if not code.startswith(("#", "struct", "enum")):
        prototype = " ".join(code.removeprefix("RINGPOOL_API ").split()).replace(", ", ",\0")
        lines = textwrap.wrap(
            prototype.replace(" ", "\1").replace("\0", " "),
            width=72,
            subsequent_indent="        ",
            break_long_words=False,
        )
        code = "\n".join(lines).replace("\1", " ")
    return f"## {title}\n\n{literal(code)}\n\n{prose(entry.comment)}"


def synopsis(include: str, package: str) -> str:
    return literal(f"#include <{include}>\n\ncc ... $(pkg-config --cflags --libs {package})")


def family(header: Header) -> list[str]:
    """The sections of a header's page."""
    alone = header.file in ("spill.h", "uring.h")  # <ringpool.h> leaves these out
    is_spill = header.file == "spill.h"
    package = "ringpool-spill" if is_spill else "ringpool"
    return [
        f"{header.page}(3)",
        f"# NAME\n\n{escape(', '.join(header.calls))} - {escape(header.summary)}",
        "# SYNOPSIS\n\n" + synopsis(f"ringpool/{header.file}" if alone else "ringpool.h", package),
        "# DESCRIPTION\n\n" + prose(header.introduction),
        *map(describe, header.entries),
        "# SEE ALSO\n\n*ringpool*(7), for the rules that all calls share.",
        *(["*ringpool-spill*(1), to inspect and change a store."] if is_spill else []),
    ]


def overview(top: Header, base: Header, families: list[Header], example: Path) -> list[str]:
    return [
        "ringpool(7)",
        f"# NAME\n\nringpool - {escape(top.summary)}",
        "# SYNOPSIS\n\n" + synopsis("ringpool.h", "ringpool"),
        "# DESCRIPTION\n\n" + prose(top.introduction),
        *map(describe, base.entries),
        "# CALLS",
        *(f"*{header.page}*(3)\n\t{escape(header.summary)}" for header in families),
        "# EXAMPLE\n\n" + literal(example.read_text(encoding="utf-8").rstrip()),
        "# SEE ALSO",
        "*ringpool-cp*(1), *ringpool-spill*(1), *io\\_uring*(7), and the guides in "
        "_share/doc/ringpool_.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scdoc", default="scdoc")
    parser.add_argument("action", choices=("calls", "family", "overview"))
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        help="one header; for the overview, the example, ringpool.h, base.h and the other headers",
    )
    arguments = parser.parse_args()
    first, *others = arguments.files

    if arguments.action == "calls":
        print(*Header(first).calls)
        return
    if arguments.action == "family":
        sections = family(Header(first))
    else:
        top, base, *families = map(Header, others)
        sections = overview(top, base, families, first)
    subprocess.run([arguments.scdoc], input="\n\n".join(sections).encode() + b"\n", check=True)


if __name__ == "__main__":
    main()
