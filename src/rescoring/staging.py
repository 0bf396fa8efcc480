"""Making a stored folder out of sight, and giving it its name when it is whole."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rescoring.errors import InputError
from rescoring.files import temporary_beside
from rescoring.store import MANIFEST, Folder, Kind, digest, kind_of


def check_replaceable(target: Path, kind: Kind) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if kind_of(target) != kind.name:
        raise InputError(f"{target}: exists and is not a {kind.name}; choose another name")
    own = {MANIFEST, *Folder(target, kind).manifest.files}
    for path in target.iterdir():
        if (
            path.name not in own
            and not path.name.startswith(".")
            and not (path / MANIFEST).is_file()
        ):
            raise InputError(
                f"{target}: replacing it would delete {path.name}, which wikirescore did not "
                "write; move that away or choose another name"
            )


def publish(staged: Path, target: Path, kind: Kind) -> None:
    """Give a sealed folder its real name."""
    try:
        check_replaceable(target, kind)
    except InputError as error:  # it changed during the work, which must not be lost with it
        raise FileExistsError(f"{error}. The finished work is in {staged}") from error
    target = target.resolve()
    if _exchanged(staged, target):
        shutil.rmtree(staged, ignore_errors=True)
        return
    previous = temporary_beside(target)
    if target.exists():
        target.rename(previous)
    try:
        staged.rename(target)
    except BaseException:
        if previous.exists() and not target.exists():
            previous.rename(target)
        raise
    shutil.rmtree(previous, ignore_errors=True)


def _exchanged(a: Path, b: Path) -> bool:
    """Swap two names in one step, so that no crash leaves either empty. Only Linux can."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return swap is not None and swap(here, bytes(a), here, bytes(b), exchange) == 0


@contextmanager
def held(folder: Path, target: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. One that is someone else's is refused."""
    from filelock import FileLock, Timeout

    mark = folder / "wikirescore.lock"
    if folder.exists() and not mark.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: wikirescore did not write it but needs the name; move it away")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "held.lock", timeout=0)
    mark.touch()
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"{target}: another run is writing it; wait for that one") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def workspace(target: Path, job: Any) -> Iterator[Path]:
    """A folder for unfinished work beside the target, removed when the work succeeds.

    After a crash, the same job (any JSON value) finds its files again; another job starts afresh.
    """
    root = target.resolve().with_name(target.resolve().name + ".partial")
    folder = root / digest(job)[:16]
    with held(root, target):
        for other in root.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        except InputError:  # the same job would fail again, so nothing is worth resuming
            shutil.rmtree(root)
            raise
        shutil.rmtree(root)
