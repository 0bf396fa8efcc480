"""Cleaning dumps into shards, on all cores."""

import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from rescoring.runtime.cluster import cluster_map
from rescoring.runtime.progress import progress
from wiki.dump.json_lines import json_pages
from wiki.dump.mediawiki import read_site, xml_chunks
from wiki.dump.pages import Page, write_shard
from wiki.dump.plain import article_chunks, article_files, folder_chunks, has_json_name, parser_of
from wiki.markup.site import Site

# Below this, starting processes takes longer than the work.
MIN_BYTES_FOR_PROCESSES = 1 << 22


class Chunk(Protocol):
    def pages(self) -> Iterator[Page]: ...


def _is_xml(path: Path) -> bool:
    return not path.is_dir() and not has_json_name(path) and not parser_of(path)


def site_of(dumps: Sequence[Path], language: str | None) -> Site:
    sites = [read_site(path, language) for path in dumps if _is_xml(path)]
    return sites[0] if sites else Site.of(language or "en", {})


def files_of(dump: Path) -> list[Path]:
    return article_files(dump) if dump.is_dir() else [dump]


def extract(dumps: Sequence[Path], site: Site, folder: Path) -> None:
    """Write one shard per chunk. Shards that an interrupted run left are kept."""
    sizes = [sum(file.stat().st_size for file in files_of(dump)) for dump in dumps]

    def jobs() -> Iterator[tuple[Chunk, str]]:
        for number, dump in enumerate(dumps):
            for part, (chunk, done) in enumerate(_chunks(dump, site)):
                shard = f"{number:04}-{part:06}.parquet"
                if not (folder / shard).exists():
                    yield chunk, shard
                bar.update(sum(sizes[:number]) + min(done, sizes[number]) - bar.n)

    large = sum(sizes) >= MIN_BYTES_FOR_PROCESSES
    with progress("reading pages", sum(sizes), "B") as bar:
        for _ in cluster_map(
            _write, folder, jobs(), _process_pool if large else ThreadPoolExecutor
        ):
            pass


def _chunks(dump: Path, site: Site) -> Iterator[tuple[Chunk, int]]:
    if _is_xml(dump):
        return xml_chunks(dump, site)
    if dump.is_dir():
        return folder_chunks(dump.absolute(), site)
    parse = None if has_json_name(dump) else parser_of(dump)
    return article_chunks(dump, site, parse or json_pages)


def _write(folder: Path, job: tuple[Chunk, str]) -> None:
    chunk, shard = job
    write_shard(chunk.pages(), folder / shard)


def _process_pool(workers: int) -> Executor:
    """Unlike multiprocessing, loky needs no `if __name__ == "__main__"` in the user's script."""
    from loky import ProcessPoolExecutor

    # Ctrl-C is the parent's to handle, and the timeout ends workers whose parent was killed.
    ignore_interrupts = (signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(
        workers, timeout=60, initializer=signal.signal, initargs=ignore_interrupts
    )
