"""The `nmt translate` command."""

from typing import Annotated

from kgnmt.settings import Search
from rescoring.options import Option, files_of
from rescoring.storage.outputs import NBEST, TRANSLATIONS, check_output_file, write_file
from wikirescore.inputs.settings import Device
from wikirescore.options.command import Command, OutputFile, OverwriteFile, TextFile
from wikirescore.options.flags import Group
from wikirescore.printing import encode_lines


class NmtTranslateCommand(Command, frozen=True, kw_only=True):
    """Translate, or write an n-best list for tune and rescore.

    wikirescore nmt translate fr-en test.fr --nbest 20 > test.nbest
    """

    model: Annotated[str, Option("a folder from nmt train", positional=True, is_file=True)]
    text: TextFile = "-"
    nbest: Annotated[int | None, Option("write up to N translations each, as Moses does")] = None
    out: OutputFile = "-"
    overwrite: OverwriteFile = False
    dictionary: Annotated[
        str | None,
        Option("a word and its translation per line, tried before copying", is_file=True),
    ] = None
    search: Annotated[Search, Group("search")]
    device: Device = "auto"

    def run(self) -> None:
        """Write the translations, or the n-best list."""
        from wikirescore.api.nmt import translate, translate_nbest

        output_kind = TRANSLATIONS if self.nbest is None else NBEST
        check_output_file(self.out, output_kind, files_of(self), self.overwrite)
        if self.nbest is None:
            lines = translate(
                self.model,
                self.text,
                search=self.search,
                dictionary=self.dictionary,
                device=self.device,
            )
        else:
            lines = translate_nbest(
                self.model,
                self.text,
                self.nbest,
                search=self.search,
                dictionary=self.dictionary,
                device=self.device,
            )
        write_file(self.out, output_kind, [encode_lines(lines)])
