"""The `nmt reason` command."""

from typing import Annotated

from kgnmt.settings import DEFAULT_QUESTIONS, Data
from rescoring.options import Option
from rescoring.text.result_tables import render_tables
from wikirescore.inputs.settings import Device
from wikirescore.options.command import Command, Json, OutputFolder
from wikirescore.options.flags import Group
from wikirescore.options.nmt import RecipeGroup, TableStyle
from wikirescore.printing import print_result


class NmtReasonCommand(Command, frozen=True, kw_only=True):
    """Predict held-out triples' tails, with a multi-task system and three baselines.

    wikirescore nmt reason --source a.fr --target a.en --source-graph fr.tsv --out reasoning
    """

    methods: Annotated[
        tuple[str, ...] | None,
        Option("any of transe, transh, transformer and multitask", default_help="all"),
    ] = None
    questions: Annotated[
        int, Option("held-out triples about seen heads, and as many about unseen ones")
    ] = DEFAULT_QUESTIONS
    out: OutputFolder
    tables: TableStyle = "text"
    json: Json = False
    data: Annotated[Data, Group("data", without=("lang",))]
    recipe: RecipeGroup
    device: Device = "auto"

    def run(self) -> None:
        """Print each method's Hits@k."""
        from wikirescore.api.nmt import reason

        hits = reason(
            self.data,
            self.out,
            self.recipe.resolve(),
            methods=self.methods,
            questions=self.questions,
            device=self.device,
        )
        from kgnmt.measures.reasoning import hits_table

        print_result(hits, [render_tables([hits_table(hits)], self.tables)], self.json)
