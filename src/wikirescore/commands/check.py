"""The `check` command."""

from wikirescore.options.command import Command, Json
from wikirescore.options.lists import (
    ListGroup,
    MatchingGroup,
    ModelNames,
    NbestFile,
    ReferenceFiles,
    ScoringGroup,
)
from wikirescore.printing import print_result


class CheckCommand(Command, frozen=True, kw_only=True):
    """Report what is wrong or suspicious about a list. The status is 1 if anything is.

    wikirescore check dev.nbest --ref dev.ref --model lm
    """

    nbest: NbestFile = None
    json: Json = False
    ref: ReferenceFiles = ()
    matching: MatchingGroup
    model: ModelNames = ()
    scoring: ScoringGroup
    inputs: ListGroup

    def run(self) -> int:
        """Print how the list is read, and its problems. Returns 1 if there are any."""
        from wikirescore.api.check import check

        table = self.inputs.read(self.nbest)
        result = check(table, self.ref, self.model, scoring=self.scoring, matching=self.matching)
        problems = [f"problem: {problem}" for problem in result.problems] or ["no problems found"]
        print_result(result, [*result.facts, *problems], self.json)
        return 1 if result.problems else 0
