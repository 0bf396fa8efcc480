"""The `rescore` command."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from rescoring.options import Option, files_of
from rescoring.runtime.cluster import cluster
from rescoring.settings import Matching
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import NBEST, TRANSLATIONS, check_output_file, write_file
from wikirescore.inputs.scorer_registry import model_paths
from wikirescore.options.command import (
    Command,
    Json,
    OutputFile,
    OverwriteFile,
    ReportGroup,
    Scheduler,
)
from wikirescore.options.flags import Group, Overrides
from wikirescore.options.lists import (
    REFERENCES,
    ExtraModelNames,
    ListGroup,
    NbestFile,
    ReferenceFiles,
    ScoringGroup,
)
from wikirescore.printing import align_pairs, encode_lines

if TYPE_CHECKING:
    from wikirescore.api.rescore import Change, Rescored

FEATURES_SHOWN = 4  # for a change, and against it


class RescoreCommand(Command, frozen=True, kw_only=True):
    """Print the best translation of each sentence.

    rescore test.nbest > best.txt
    rescore test.nbest --weights moses.ini
    rescore test.nbest --model lm --by LSTM0
    """

    nbest: NbestFile
    out: OutputFile = "-"
    overwrite: OverwriteFile = False
    weights: Annotated[
        str, Option("weights from tune, or a moses.ini or cdec file", is_file=True)
    ] = "weights.json"
    by: Annotated[
        tuple[str, ...],
        Option("choose by the plain sum of these features", many=True, excludes="weights"),
    ] = ()
    top: Annotated[int | None, Option("print a reranked K-best list", metavar="K")] = None
    explain: Annotated[
        bool,
        Option("print each changed sentence, and the features that decided it", excludes="top"),
    ] = False
    json: Json = False
    ref: ReferenceFiles = ()
    matching: Annotated[Overrides[Matching], Group(REFERENCES)]
    model: ExtraModelNames = ()
    scoring: ScoringGroup
    inputs: ListGroup
    page: ReportGroup
    scheduler: Scheduler = None

    def run(self) -> None:
        """Write the translations and any report. With references, print the score too."""
        from rescoring.weights.weights import Weights
        from wikirescore.api.rescore import rescore

        weights = Weights({}) if self.by else Weights.load(self.weights)
        output_kind = TRANSLATIONS if self.top is None else NBEST
        input_paths = [*files_of(self), *model_paths(self.model), *weights.input_paths]
        check_output_file(self.out, output_kind, input_paths, self.overwrite)
        self.page.check([*input_paths, self.out], self.overwrite)
        with cluster(self.scheduler):
            rescored = rescore(
                self.nbest,
                weights,
                models=self.model,
                by=self.by,
                refs=self.ref,
                source=self.inputs.source,
                columns=self.inputs.columns,
                reading=self.inputs.reading,
                scoring=self.scoring,
                matching=self.matching.applied_to(weights.matching),
                best_only=self.top is None and not self.page.report,
            )
        write_file(self.out, output_kind, self._output(rescored))
        if self.page.report:
            from wikirescore.report.write_html import write_html

            write_html(rescored, self.page.report, wiki=self.page.wiki, overwrite=self.overwrite)
        if scores := rescored.corpus_scores():
            print(
                f"{scores.metric} {scores.rescored:.2f}, against the decoder's "
                f"{scores.decoder:.2f} ({scores.signature})",
                file=sys.stderr,
            )

    def _output(self, rescored: "Rescored") -> Iterable[bytes]:
        if self.top is not None:
            return rescored.top(self.top)
        if self.json:
            return [to_json(rescored.changes() if self.explain else rescored.translations)]
        lines = _change_lines(rescored.changes()) if self.explain else rescored.translations
        return [encode_lines(lines)]


def _change_lines(changes: "list[Change]") -> Iterator[str]:
    for change in changes:
        contributions = list(change.contributions.items())
        supporting = [(name, amount) for name, amount in contributions if amount > 0]
        opposing = [(name, amount) for name, amount in reversed(contributions) if amount < 0]
        rows = [("was", change.before), ("now", change.after)]
        for side, features in (("for", supporting), ("against", opposing)):
            shown = [f"{name} {amount:+.3g}" for name, amount in features[:FEATURES_SHOWN]]
            if shown:
                rows.append((side, ", ".join(shown)))
        yield f"sentence {change.id}: the decoder's choice {change.rank} wins"
        yield from (f"  {line}" for line in align_pairs(rows))
