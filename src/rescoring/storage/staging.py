"""Building an output in a locked workspace, and moving it into place when it is finished."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.storage.files import checksum, temporary_path_beside
from rescoring.storage.folders import FolderKind, StoredFolder, digest
from rescoring.storage.outputs import FileKind, check_output_folder, mark_as_output, unused_name

MARKER_FILE = "wikirescore.lock"  # shows that wikirescore made the folder
LOCK_FILE = "held.lock"
JOB_NAME_LENGTH = 16  # in hexadecimal digits
# Linux's constants for renameat2.
AT_FDCWD = -100
RENAME_EXCHANGE = 2


def publish(staged: Path, target: Path, kind: FolderKind, overwrite: bool) -> None:
    """Move a finished folder into place.

    Args:
        staged: The folder, with its manifest written.
        target: Its final path, which is checked again in case it changed during the work.
        kind: The kind of folder.
        overwrite: If False, a different earlier folder is kept under a backup name.
    """
    try:
        check_output_folder(target, kind)
    except InputError as error:  # it changed during the work, which must not be lost with it
        raise FileExistsError(f"{error}. The finished work is in {staged}") from error
    target = target.resolve()
    if not target.exists():
        staged.rename(target)
        return
    earlier = StoredFolder.if_sound(target, kind)
    is_identical = earlier and earlier.fingerprint == StoredFolder(staged, kind).fingerprint
    keep_earlier = not (overwrite or is_identical) and any(target.iterdir())
    if keep_earlier:
        _replace_keeping_backup(staged, target)
    else:
        discarded = temporary_path_beside(target)
        _replace(staged, target, backup=discarded)
        shutil.rmtree(discarded, ignore_errors=True)


def publish_file(staged: Path, target: Path, kind: FileKind, overwrite: bool) -> None:
    """Move a finished model that is one file from `staged` to `target`, and mark it as a `kind`.

    Without `overwrite`, a different earlier file is kept under a backup name.
    """
    target = target.resolve()
    keep_earlier = not overwrite and target.exists() and target.stat().st_size > 0
    if keep_earlier and checksum(target) != checksum(staged):
        _replace_keeping_backup(staged, target)
    else:
        staged.replace(target)
    mark_as_output(target, kind)


def _replace_keeping_backup(staged: Path, target: Path) -> None:
    backup = unused_name(target)
    _replace(staged, target, backup)
    log.warning(
        f"{target.name} was made from scratch, and the earlier one is now {backup.name}; "
        "with --overwrite it is not kept"
    )


def _replace(staged: Path, target: Path, backup: Path) -> None:
    """Move `staged` to `target`, and what was at `target` to `backup`."""
    if _try_exchange(staged, target):
        staged.rename(backup)
        return
    target.rename(backup)
    try:
        staged.rename(target)
    except BaseException:
        backup.rename(target)
        raise


def _try_exchange(a: Path, b: Path) -> bool:
    """Swap two paths in one step, so that no crash leaves either missing.

    It returns whether that worked. Only Linux can do it.
    """
    import ctypes

    if sys.platform != "linux":
        return False
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None:
        return False
    return renameat2(AT_FDCWD, bytes(a), AT_FDCWD, bytes(b), RENAME_EXCHANGE) == 0


@contextmanager
def locked(folder: Path, target: Path) -> Iterator[None]:
    """Create `folder` if need be, and keep other runs out of it for the length of the block.

    It raises an InputError if something that wikirescore did not write is in the way, or if another
    run holds the lock. That second message names `target`, the output that the folder is for.
    """
    from filelock import FileLock, Timeout

    marker = folder / MARKER_FILE
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: wikirescore did not write it but needs the name; move it away")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_FILE, timeout=0)
    marker.touch()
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
    """Yield a locked folder for unfinished work beside `target`, and remove it on success.

    After a crash, the same job (any JSON value) finds its files again; another job starts afresh.
    """
    root = target.resolve().with_name(target.resolve().name + ".partial")
    folder = root / digest(job)[:JOB_NAME_LENGTH]
    should_remove = False
    try:
        with locked(root, target):
            for job_folder in root.glob("[0-9a-f]" * JOB_NAME_LENGTH):
                if job_folder != folder:
                    shutil.rmtree(job_folder)
            folder.mkdir(exist_ok=True)
            try:
                yield folder
                should_remove = True
            except InputError:  # the same job would fail again, so nothing is worth resuming
                should_remove = True
                raise
            finally:
                if should_remove:
                    shutil.rmtree(folder, ignore_errors=True)
    finally:
        if should_remove:  # only now: NFS and Windows cannot delete a lock that is still open
            _remove_if_unused(root)


def _remove_if_unused(root: Path) -> None:
    with suppress(OSError):
        if {path.name for path in root.iterdir()} <= {MARKER_FILE, LOCK_FILE}:
            (root / LOCK_FILE).unlink(missing_ok=True)
            (root / MARKER_FILE).unlink()
            root.rmdir()
