"""Copies two descriptions from abidw, without what lies in the baseline's `reserved` arrays.

New fields come out of those, which abidiff takes for a change. It still compares each struct's size
and all of its other fields.
"""

import sys
from xml.etree import ElementTree


def offset_of(member: ElementTree.Element) -> int:
    return int(member.attrib["layout-offset-in-bits"])


def reserved_from(description: ElementTree.ElementTree) -> dict[str, int]:
    """Returns where each struct's array begins. It is always the last field."""
    return {
        struct.attrib["name"]: offset_of(member)
        for struct in description.iter("class-decl")
        for member in struct.findall("data-member/var-decl[@name='reserved']/..")
    }


def copy_without(starts: dict[str, int], source: str, target: str) -> None:
    description = ElementTree.parse(source)
    for struct in description.iter("class-decl"):
        for member in struct.findall("data-member"):
            if offset_of(member) >= starts.get(struct.attrib["name"], sys.maxsize):
                struct.remove(member)
    description.write(target)


if __name__ == "__main__":
    baseline, current, baseline_copy, current_copy = sys.argv[1:]
    reserved = reserved_from(ElementTree.parse(baseline))
    copy_without(reserved, baseline, baseline_copy)
    copy_without(reserved, current, current_copy)
