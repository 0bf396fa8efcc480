"""The options that `build-wikicat` shares with an experiment's [index] tables."""

from typing import Annotated

from msgspec.structs import replace

from rescoring.options import Option, Settings, language_option
from wiki.index import Index, old_settings
from wiki.settings import DEFAULT_SPACES, SPACES, Labelling
from wikirescore.options.flags import Group, Overrides


class IndexOptions(Settings, frozen=True, kw_only=True):
    """What an index is built from, and its parts."""

    dump: Annotated[
        tuple[str, ...],
        Option(
            "XML dumps (plain or compressed), JSON Lines, folders of text files, WordNet's "
            "folder, or dictd files",
            is_file=True,
            many=True,
        ),
    ] = ()
    sql: Annotated[
        tuple[str, ...],
        Option(
            "the dump's categorylinks, linktarget and page_props tables", is_file=True, many=True
        ),
    ] = ()
    topics: Annotated[
        tuple[str, ...] | None,
        Option(
            "the topic spaces",
            choices=(*SPACES, "none"),
            noun="topic space",
            default_help=",".join(DEFAULT_SPACES),
        ),
    ] = None
    ngrams: Annotated[
        bool, Option("the n-grams, which make the index a scorer and take most of its space")
    ] = True
    language: Annotated[str | None, language_option("the articles' language", "the dump's")] = None
    labelling: Annotated[
        Overrides[Labelling], Group("labels (changing these does not read the dump again)")
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.labelling.applied_to(Labelling())  # refuses bad values before any work

    def make(self, out: str, overwrite: bool) -> Index:
        """Build the index in the folder `out`, or add what it lacks, and return it."""
        from wikirescore.api.build_wikicat import build_index

        earlier = None if overwrite and self.dump else old_settings(out)
        labelling = earlier.labelling if earlier else Labelling()
        if "max_classes" in self.labelling.given:
            labelling = replace(labelling, min_pages=None)
        return build_index(
            out,
            self.dump,
            sql=self.sql,
            topics=() if self.topics == ("none",) else self.topics,
            labelling=self.labelling.applied_to(labelling),
            language=self.language,
            ngrams=self.ngrams,
            overwrite=overwrite,
        )
