"""The `build-wikicat` command."""

from typing import Annotated

from rescoring.options import Option
from rescoring.runtime.cluster import cluster
from wikirescore.options.build_wikicat import IndexOptions
from wikirescore.options.command import Command, Scheduler
from wikirescore.options.flags import Group
from wikirescore.printing import print_lines


class BuildWikicatCommand(Command, frozen=True, kw_only=True):
    """Build an index of categories, topics and n-grams from a Wikipedia dump, or add what it lacks.

    build-wikicat index --dump simplewiki-latest-pages-articles.xml.bz2
    build-wikicat index --min-pages 50 --topics lda
    """

    index: Annotated[str, Option("the folder to write", positional=True)]
    options: Annotated[IndexOptions, Group()]
    overwrite: Annotated[
        bool,
        Option("with --dump, keep no part of an earlier index that this command does not name"),
    ] = False
    scheduler: Scheduler = None

    def run(self) -> None:
        """Print the finished index's language and topic spaces."""
        with cluster(self.scheduler):
            index = self.options.make(self.index, self.overwrite)
        topics = ", ".join(index.spaces) or "none"
        print_lines([f"{self.index}: language {index.language}; topics: {topics}"])
