"""The CPUs that the benchmark may use, and how much of their time a hypervisor takes away."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ALLOWED_CPUS = tuple(sorted(os.sched_getaffinity(0)))
CPUS = len(ALLOWED_CPUS)

# A line of /proc/stat has a name and then eight times that do not overlap. The last is steal.
STEAL_COLUMN = 8


@dataclass(frozen=True)
class Ticks:
    """The time that some CPUs have had since boot, idle or not, and the part that was stolen."""

    total: int
    stolen: int

    @staticmethod
    def read(cpus: Sequence[int]) -> "Ticks":
        names = {f"cpu{cpu}" for cpu in cpus}
        lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
        times = [list(map(int, line[1 : STEAL_COLUMN + 1])) for line in lines if line[0] in names]
        return Ticks(sum(sum(each) for each in times), sum(each[-1] for each in times))

    def share_stolen_since(self, earlier: "Ticks") -> float:
        return (self.stolen - earlier.stolen) / max(self.total - earlier.total, 1)
