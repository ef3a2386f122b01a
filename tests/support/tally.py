"""Counts the single test cases in a Meson test log, and prints `N passed, N failed`."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

CHECK = re.compile(r"^\d+%: Checks: (\d+), Failures: (\d+), Errors: (\d+)$", re.MULTILINE)
UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n\n(?:OK|FAILED)(.*)$", re.MULTILINE)


def count_cases(output: str, result: str) -> Counter[str]:
    """Counts one Meson test, which is a Check suite, a unittest run or a single case."""
    cases: Counter[str] = Counter()
    for total, failures, errors in CHECK.findall(output):
        failed = int(failures) + int(errors)
        cases.update(passed=int(total) - failed, failed=failed)
    for total, details in UNITTEST.findall(output):
        kinds = Counter({kind: int(n) for kind, n in re.findall(r"(\w[\w ]*)=(\d+)", details)})
        ran = int(total) - kinds["skipped"]
        failed = kinds["failures"] + kinds["errors"] + kinds["unexpected successes"]
        # Each subtest fails by itself, so there can be more failures than tests.
        cases.update(passed=max(ran - failed, 0), failed=failed, skipped=kinds["skipped"])

    if result not in ("OK", "SKIP"):
        cases["failed"] = max(cases["failed"], 1)  # a crash or a timeout leaves no summary
    elif not cases:
        cases["passed" if result == "OK" else "skipped"] = 1
    return cases


def main(log: Path) -> int:
    cases: Counter[str] = Counter()
    without_uring = 0
    for line in log.read_bytes().splitlines():
        test = json.loads(line)
        if test["result"] == "SKIP" and test["command"][1:2] == ["uring"]:
            without_uring += 1
        else:
            cases += count_cases(f"{test['stdout']}\n{test.get('stderr', '')}", test["result"])
    if without_uring:
        print(f"Left out: {without_uring} suites on io_uring, which is forbidden or missing here.")
        print("They also run on epoll, as NAME-epoll, but for raw requests and the ring's own faults.")
    if cases["skipped"]:
        print(f"{cases['skipped']} skipped")
    print(f"{cases['passed']} passed, {cases['failed']} failed")
    return 0 if cases["passed"] and not cases["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
