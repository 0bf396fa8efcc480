"""What a command is, and the options that several commands have."""

import os
from collections.abc import Sequence
from typing import Annotated

from rescoring.options import Option, Settings
from rescoring.storage.outputs import REPORT, check_output_file
from wiki.index import Index
from wikirescore.options.flags import Group


class Command(Settings, frozen=True, kw_only=True):
    """A command's fields are its options. Its docstring is its summary, then its examples."""

    def run(self) -> int | None:
        """Do the work and print the results. Returns the exit status, or None for 0."""
        raise NotImplementedError


class ProcessOptions(Settings, frozen=True, kw_only=True):
    """The options of every command."""

    threads: Annotated[int | None, Option("the cores to use", default_help="all")] = None
    quiet: Annotated[bool, Option("no progress bars or notes")] = False


class ReportOptions(Settings, frozen=True, kw_only=True):
    """Whether `tune` or `rescore` also writes a report."""

    report: Annotated[
        str | None, Option("also write a page of gains, weights and changes", metavar="HTML")
    ] = None
    wiki: Annotated[
        str | None,
        Option("an index, for the page's nearest articles", metavar="INDEX", is_file=True),
    ] = None

    def check(self, other_paths: Sequence[str], overwrite: bool) -> None:
        """Refuse a bad index, or a page that would replace one of `other_paths`."""
        if self.report:
            check_output_file(self.report, REPORT, other_paths, overwrite)
            if self.wiki:
                Index(self.wiki)


def split_docstring(docstring: str | None) -> tuple[str, list[str]]:
    """A command's summary and its example lines: the first two paragraphs of its docstring."""
    summary, _, rest = (docstring or "").partition("\n\n")
    examples = rest.partition("\n\n")[0]
    return summary, [line.strip() for line in examples.strip().splitlines()]


def is_main_process() -> bool:
    """Whether this process prints. Under torchrun, only the first does."""
    return os.environ.get("RANK", "0") == "0"


Json = Annotated[bool, Option("print the results as JSON")]
OutputFile = Annotated[
    str, Option("the file to write", metavar="FILE", default_help="standard output")
]
OutputFolder = Annotated[str, Option("the folder to write", metavar="DIR")]
OverwriteFile = Annotated[bool, Option("replace a file that wikirescore did not write")]
OverwriteModel = Annotated[
    bool, Option("replace an earlier model, which is otherwise kept beside the new one")
]
ReportGroup = Annotated[ReportOptions, Group("report")]
Scheduler = Annotated[
    str | None, Option("send the work to the Dask scheduler at this address", metavar="ADDRESS")
]
TextFile = Annotated[
    str,
    Option("one sentence per line", positional=True, is_file=True, default_help="standard input"),
]
