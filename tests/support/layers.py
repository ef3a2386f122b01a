"""Requires that includes point one way: down the table of folders in docs/architecture.md."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
URING, EPOLL = SOURCE / "driver/uring", SOURCE / "driver/epoll"
TABLE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
LAYERS: list[str] = re.findall(r"(?m)^\| `src/(\w+)` \|", TABLE)


def includes(path: Path) -> list[str]:
    return re.findall(r'(?m)^\s*#\s*include ["<](.*)[">]', path.read_text(encoding="utf-8"))


def resolve(path: Path, name: str) -> Path | None:
    """Returns None for a header that is the system's, or that the build makes."""
    candidates = (folder / name for folder in (path.parent, SOURCE, ROOT / "include"))
    return next((found.resolve() for found in candidates if found.exists()), None)


def layer_of(path: Path) -> str:
    return path.relative_to(ROOT).parts[1]


def may_include(layer: str) -> list[str]:
    if layer == "spill":
        return [layer, "os"]
    below = LAYERS[LAYERS.index(layer) :]
    return [name for name in below if (layer, name) != ("tasks", "homes")]


def complaints() -> Iterator[str]:
    graph: dict[Path, list[Path]] = {}
    for path in [*SOURCE.rglob("*.[ch]"), *(ROOT / "include").rglob("*.h")]:
        where, layer = path.relative_to(ROOT), layer_of(path)
        internal = SOURCE in path.parents
        if internal and layer not in LAYERS:
            yield f"{where}: its folder is not in the table"
            continue
        for name in includes(path):
            if name.startswith(("liburing", "driver/uring/")) and URING not in path.parents:
                yield f"{where}: only src/driver/uring may include {name}"
            if name.startswith("driver/epoll/") and EPOLL not in path.parents:
                yield f"{where}: only src/driver/epoll may include {name}"
        graph[path] = [found for name in includes(path) if (found := resolve(path, name))]
        allowed = may_include(layer) if internal else []
        for found in graph[path]:
            if SOURCE in found.parents and layer_of(found) not in allowed:
                yield f"{where}: may not include {found.relative_to(ROOT)}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        yield "a cycle: " + ", ".join(str(path.relative_to(ROOT)) for path in cycle.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(complaints()) or 0)
