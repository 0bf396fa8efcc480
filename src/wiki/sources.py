"""Recognising the inputs of an index by their content."""

import os
from collections.abc import Sequence
from pathlib import Path

from rescoring.errors import InputError
from rescoring.storage.files import checksum
from rescoring.storage.folders import digest
from wiki.index import IndexSource


def identify_source(path: Path, known_sources: Sequence[IndexSource]) -> IndexSource:
    """Return the record of the dump or SQL table at `path`.

    That is one of `known_sources` if it has the same content, as a copy has, or else a new one.
    """
    from wiki.dump.extract import list_dump_files

    try:
        files = list_dump_files(path)
        statuses = [os.stat(file) for file in files]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the file") from error
    size = sum(status.st_size for status in statuses)
    modified = max((status.st_mtime_ns for status in statuses), default=0)
    for source in known_sources:
        if (source.name, source.size, source.modified) == (path.name, size, modified):
            return source

    # In a folder, a file's name is its article's title, and so is part of the content.
    names = [os.path.relpath(file, path) for file in files]
    checksums = [checksum(file) for file in files if file.is_file()]
    sha256 = digest([names, checksums])
    for source in known_sources:
        if source.sha256 == sha256:
            return source
    return IndexSource(name=path.name, size=size, modified=modified, sha256=sha256)
