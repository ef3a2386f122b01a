"""Usage: judge.py asan|tsan|valgrind PROGRAM

Plays the scenes of users_fibers.c under a tool. It must say nothing of those that are right, and
must name the bug and its function in the others.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

HANG = 200  # seconds; only catches hangs

# The runtimes of gcc 12 and clang 14 crash under the address randomisation of newer kernels.
FIXED = ["setarch", "--addr-no-randomize"]
REAL_STACK = ["env", "ASAN_OPTIONS=detect_stack_use_after_return=0", *FIXED]
FAKE_STACK = ["env", "ASAN_OPTIONS=detect_stack_use_after_return=1", *FIXED]
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=1", "--fair-sched=yes", "--leak-check=full"]
VALGRIND += ["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]
# Or it would guess that a long way is a change of stacks, and be wrong only where two are close.
VALGRIND += ["--max-stackframe=2000000000"]

ASAN_SCENES = {
    "reuse": "",
    "exit-in-main": "",
    "exit-in-fiber": "",
    "overflow": "stack-buffer-overflow.*#0 [^\n]* overflowing_fiber",
    "leak": "Direct leak.* leaking_fiber",
}

# For each tool: ways to start the program, each with its scenes and a pattern for their reports.
PLANS = {
    "asan": [
        (REAL_STACK, ASAN_SCENES),
        (FAKE_STACK, ASAN_SCENES | {"idle": "", "dangle": "stack-use-after-return.* dangle"}),
    ],
    "tsan": [
        (FIXED, {"idle": "", "reuse": "", "many": "", "race": "data race.*#0 racing_fiber"}),
    ],
    "valgrind": [
        (VALGRIND, {"reuse": "", "uninitialised": "uninitialised value.* careless_fiber"}),
    ],
}


def complaint(command: list[str], pattern: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG, check=False)
    # AddressSanitizer gives this notice wherever fibers use swapcontext().
    said = re.sub(r".*doesn't fully support makecontext.*\n", "", done.stderr)
    if pattern:
        right = done.returncode != 0 and re.search(pattern, said, re.DOTALL) is not None
    else:
        right = done.returncode == 0 and not said
    wanted = pattern or "silence"
    return "" if right else f"{command} gave {done.returncode}; wanted {wanted!r}:\n{said}\n"


def main(tool: str, program: str) -> str:
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(complaint, [*launcher, os.path.abspath(program), scene], pattern)
            for launcher, scenes in PLANS[tool]
            for scene, pattern in scenes.items()
        ]
    return "".join(run.result() for run in runs)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) or 0)
