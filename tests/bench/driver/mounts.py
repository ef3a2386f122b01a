"""The stage's file on other file systems. Nothing is left behind, even if the run is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stage import Command, Failure, LeftOut, Stage, check

SHARED_MEMORY = Path("/dev/shm")

# Without an upper layer an overlay needs two lower ones, but they may be on an overlay themselves.
MOUNT_AND_RUN = (
    '(cd "$0" && mount -t overlay -o ro,lowerdir=empty:lower overlay merged) && exec "$@"'
)


def is_on(kind: str, path: Path, namespace: Command = ()) -> bool:
    try:
        return check([*namespace, "stat", "--file-system", "--format=%T", path]).strip() == kind
    except Failure:
        return False


def tmpfs_file(stage: Stage) -> Path:
    """Exists within `on_tmpfs`."""
    return stage.directory / "blocks-on-tmpfs"


@contextmanager
def on_tmpfs(stage: Stage) -> Iterator[None]:
    """The copy has no name there, so contestants reach it by a link to our descriptor."""
    if not is_on("tmpfs", SHARED_MEMORY):
        raise LeftOut(f"{SHARED_MEMORY} is not a tmpfs")
    link = tmpfs_file(stage)
    with stage.file.open("rb") as original, ExitStack() as stack:
        try:
            copy = stack.enter_context(tempfile.TemporaryFile(dir=SHARED_MEMORY, buffering=0))
            shutil.copyfileobj(original, copy)
        except OSError as error:
            raise LeftOut(f"{SHARED_MEMORY}: {error.strerror}") from error
        link.unlink(missing_ok=True)
        link.symlink_to(f"/proc/{os.getpid()}/fd/{copy.fileno()}")
        stack.callback(link.unlink)
        yield


def overlay_file(stage: Stage) -> Path:
    """Exists for the programs that run within `on_overlay`."""
    return stage.directory / "overlay" / "merged" / "blocks"


@contextmanager
def on_overlay(stage: Stage) -> Iterator[None]:
    """Each program mounts the overlay in a mount namespace of its own, which ends with it."""
    file = overlay_file(stage)
    root = file.parents[1]
    for name in ("empty", "lower", "merged"):
        (root / name).mkdir(parents=True, exist_ok=True)
    lower = root / "lower" / file.name
    lower.unlink(missing_ok=True)
    lower.hardlink_to(stage.file)

    unshare = ["unshare", "--mount", "--propagation=private"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    namespace: Command = [*unshare, "sh", "-c", MOUNT_AND_RUN, root]
    if not is_on("overlayfs", file, namespace):
        raise LeftOut("an overlayfs cannot be mounted here")
    with stage.inside(namespace):
        yield
