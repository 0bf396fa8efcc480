"""The `nmt compare` command."""

from typing import Annotated

from kgnmt.settings import Search
from rescoring.errors import InputError
from rescoring.options import Option
from rescoring.text.result_tables import render_tables
from wikirescore.inputs.settings import Device
from wikirescore.options.command import Command, Json, OutputFolder
from wikirescore.options.flags import Group
from wikirescore.options.nmt import SYSTEM_HELP, DataGroup, RecipeGroup, TableStyle
from wikirescore.printing import print_result

TestFiles = Annotated[
    tuple[str, ...], Option("one file for each test set", is_file=True, many=True)
]


class NmtCompareCommand(Command, frozen=True, kw_only=True):
    """Train several systems, and print the papers' tables for them.

    wikirescore nmt compare --systems transformer,multitask,semkge --source a.fr --target a.en \\
    --source-graph fr.tsv --test-source test.fr --test-target test.en --out systems
    """

    systems: Annotated[tuple[str, ...], Option(f"the systems; each is {SYSTEM_HELP}")]
    test_source: TestFiles
    test_target: TestFiles
    entities: Annotated[
        str | None, Option("names to look for, besides the graphs' labels", is_file=True)
    ] = None
    out: OutputFolder
    overwrite: Annotated[
        bool, Option("keep no earlier system or translations of the same name")
    ] = False
    tables: TableStyle = "text"
    json: Json = False
    data: DataGroup
    recipe: RecipeGroup
    search: Annotated[Search, Group("search", without=("no-copy",))]
    device: Device = "auto"

    def run(self) -> None:
        """Print the tables. Without --lang, BLEU and METEOR take the target to be English."""
        from wikirescore.api.nmt import compare

        if len(self.test_source) != len(self.test_target):
            raise InputError("give as many --test-target files as --test-source files")
        comparison = compare(
            self.data,
            list(zip(self.test_source, self.test_target, strict=True)),
            self.out,
            self.systems,
            self.recipe.resolve(),
            search=self.search,
            entities=self.entities,
            language=self.data.language or "en",
            device=self.device,
            overwrite=self.overwrite,
        )
        tables = render_tables(comparison.result_tables(), self.tables)
        print_result(comparison, [tables], self.json)
