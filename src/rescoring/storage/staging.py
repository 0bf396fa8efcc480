"""Making a stored folder out of sight, and giving it its name when it is whole."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import checksum, temporary_beside
from rescoring.storage.folders import FolderKind, StoredFolder, digest
from rescoring.storage.outputs import FileKind, check_output_folder, mark_as_own, unused_name

MARK, LOCK = "wikirescore.lock", "held.lock"


def publish(staged: Path, target: Path, kind: FolderKind, overwrite: bool) -> None:
    """Give a sealed folder its real name. Without `overwrite`, a different earlier one is kept."""
    try:
        check_output_folder(target, kind)
    except InputError as error:  # it changed during the work, which must not be lost with it
        raise FileExistsError(f"{error}. The finished work is in {staged}") from error
    target = target.resolve()
    if not target.exists():
        staged.rename(target)
        return
    old = StoredFolder.if_sound(target, kind)
    is_same = old and old.fingerprint == StoredFolder(staged, kind).fingerprint
    keeps = not (overwrite or is_same) and any(target.iterdir())
    aside = unused_name(target) if keeps else temporary_beside(target)
    _replace(staged, target, aside)
    if keeps:
        _say_kept(target, aside)
    else:
        shutil.rmtree(aside, ignore_errors=True)


def publish_file(staged: Path, target: Path, kind: FileKind, overwrite: bool) -> None:
    """Like `publish`, for a model that is one file."""
    target = target.resolve()
    keeps = not overwrite and target.exists() and target.stat().st_size > 0
    if keeps and checksum(target) != checksum(staged):
        aside = unused_name(target)
        _replace(staged, target, aside)
        _say_kept(target, aside)
    else:
        staged.replace(target)
    mark_as_own(target, kind)


def _say_kept(target: Path, aside: Path) -> None:
    log.warning(
        f"{target.name} was made from scratch, and the earlier one is now {aside.name}; "
        "with --overwrite it is not kept"
    )


def _replace(new: Path, target: Path, aside: Path) -> None:
    """Afterwards, what was `new` is at `target`, and what was there is at `aside`."""
    if _exchanged(new, target):
        new.rename(aside)
        return
    target.rename(aside)
    try:
        new.rename(target)
    except BaseException:
        aside.rename(target)
        raise


def _exchanged(a: Path, b: Path) -> bool:
    """Swap two names in one step, so that no crash leaves either empty. Only Linux can."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
    return swap is not None and swap(here, bytes(a), here, bytes(b), exchange) == 0


@contextmanager
def locked(folder: Path, target: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. One that is someone else's is refused."""
    from filelock import FileLock, Timeout

    mark = folder / MARK
    if folder.exists() and not mark.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: wikirescore did not write it but needs the name; move it away")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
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
    is_over = False
    try:
        with locked(root, target):
            for other in root.glob("[0-9a-f]" * 16):
                if other != folder:
                    shutil.rmtree(other)
            folder.mkdir(exist_ok=True)
            try:
                yield folder
                is_over = True
            except InputError:  # the same job would fail again, so nothing is worth resuming
                is_over = True
                raise
            finally:
                if is_over:
                    shutil.rmtree(folder, ignore_errors=True)
    finally:
        if is_over:  # only now: NFS and Windows cannot delete a lock that is still open
            _remove_if_unused(root)


def _remove_if_unused(root: Path) -> None:
    with suppress(OSError):
        if {path.name for path in root.iterdir()} <= {MARK, LOCK}:
            (root / LOCK).unlink(missing_ok=True)
            (root / MARK).unlink()
            root.rmdir()
