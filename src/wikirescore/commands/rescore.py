"""The `rescore` command."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from rescoring.errors import InputError
from rescoring.options import Option, files_of
from rescoring.runtime.cluster import cluster
from rescoring.settings import Matching
from rescoring.storage.files import write_atomically
from rescoring.storage.folders import json_line, to_json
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
    from rescoring.weights.weights import Weights
    from wikirescore.api.rescored import Change, Rescored

FEATURES_SHOWN = 4  # for a change, and against it


def _named_weight(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        if name.strip():
            return name.strip(), float(value)
    except ValueError:
        pass
    raise InputError(f"{text!r} is not like NAME=0.5")


class RescoreCommand(Command, frozen=True, kw_only=True):
    """Print the best translation of each sentence.

    rescore test.nbest > best.txt
    rescore test.nbest --weights moses.ini
    rescore test.nbest --model lm --by lm
    rescore test.jsonl --weight 'decoder total=1' --weight consensus=2 --out-format jsonl
    rescore - --stream
    """

    nbest: NbestFile = None
    out: OutputFile = "-"
    overwrite: OverwriteFile = False
    weights: Annotated[
        str, Option("weights from tune, or a moses.ini or cdec file", is_file=True)
    ] = "weights.json"
    by: Annotated[
        tuple[str, ...],
        Option(
            "choose by the plain sum of these features or models", many=True, excludes="weights"
        ),
    ] = ()
    weight: Annotated[
        dict[str, float],
        Option(
            "a feature's or a model's weight, in place of a file's; the rest have none",
            metavar="NAME=X",
            many=True,
            parse=_named_weight,
            excludes="weights",
        ),
    ] = {}
    out_format: Annotated[
        str | None,
        Option(
            "a line of text; that after its id; or JSON with the id, index and scores",
            choices=("text", "keyed", "jsonl"),
            default_help="keyed for ESPnet's and Kaldi's lists, else text",
            excludes="explain",
        ),
    ] = None
    stream: Annotated[bool, Option("answer each JSON line with one, as soon as it arrives")] = False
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

        by_hand = dict.fromkeys(self.by, 1.0) | self.weight
        weights = Weights({}) if by_hand else Weights.load(self.weights)
        if self.stream:
            self._answer_lines(by_hand or weights)
            return
        output_kind = TRANSLATIONS if self.top is None else NBEST
        input_paths = [*files_of(self), *model_paths(self.model), *weights.input_paths]
        check_output_file(self.out, output_kind, input_paths, self.overwrite)
        self.page.check([*input_paths, self.out], self.overwrite)
        with cluster(self.scheduler):
            rescored = rescore(
                self.nbest,
                by_hand or weights,
                models=self.model,
                refs=self.ref,
                source=self.inputs.source,
                systems=self.inputs.systems,
                pseudo_refs=self.inputs.pseudo_refs,
                columns=self.inputs.columns,
                reading=self.inputs.reading,
                scoring=self.scoring,
                matching=self.matching.applied_to(weights.matching),
                best_only=self.top is None and not self.page.report and self.out_format != "jsonl",
            )
        write_file(self.out, output_kind, self._output(rescored))
        if self.page.report:
            from wikirescore.report.write_html import write_html

            write_html(rescored, self.page.report, wiki=self.page.wiki, overwrite=self.overwrite)
        if scores := rescored.corpus_scores():
            reading = rescored.table.reading
            baseline = reading.baseline_system or (*reading.systems, "the decoder")[0]
            print(
                f"{scores.metric} {scores.rescored:.2f}, against {baseline}'s "
                f"{scores.decoder:.2f} ({scores.signature})",
                file=sys.stderr,
            )

    def _answer_lines(self, weights: "Weights | dict[str, float]") -> None:
        from wikirescore.api.reranker import Reranker
        from wikirescore.api.stream import answer_lines

        inputs = self.inputs
        reads_files = (
            self.ref or inputs.source or inputs.columns or inputs.systems or inputs.pseudo_refs
        )
        if reads_files or self.out != "-" or self.explain or self.page.report:
            raise InputError(
                "--stream reads only JSON lines, and prints its answers; put any source and "
                "scores in those lines, and leave out other files, --out and --explain"
            )
        reranker = Reranker(self.model, weights, reading=inputs.reading, scoring=self.scoring)
        for line in answer_lines(reranker, self.nbest or "-", self.top):
            write_atomically("-", [line])
            sys.stdout.flush()

    def _output(self, rescored: "Rescored") -> Iterable[bytes]:
        table = rescored.table
        if self.out_format == "jsonl":
            return map(json_line, rescored.answers(self.top))
        if self.top is not None:
            return rescored.top(self.top)
        if self.json:
            return [to_json(rescored.changes() if self.explain else rescored.translations)]
        if self.explain:
            return [encode_lines(_change_lines(rescored.changes()))]
        lines = rescored.translations
        is_speech = table.reading.format in ("espnet", "kaldi") or (
            table.ids and self.inputs.systems
        )
        if self.out_format == "keyed" or (is_speech and not self.out_format):
            pairs = zip(table.sentence_ids(), lines, strict=True)
            lines = [f"{'_'.join(str(name).split())} {line}".rstrip() for name, line in pairs]
        return [encode_lines(lines)]


def _change_lines(changes: "list[Change]") -> Iterator[str]:
    from rescoring.text.normalisation import one_line
    from rescoring.weights.contributions import strongest

    for change in changes:
        supporting, opposing = strongest(change.contributions, FEATURES_SHOWN)
        rows = [
            ("was", change.before),
            ("now", change.after),
            ("for", supporting),
            ("against", opposing),
        ]
        if evidence := change.evidence:
            rows.append(("Wikipedia", evidence.phrases()))
            rows.append(("names", "; ".join(evidence.entities)))
            rows.append(("articles", "; ".join(evidence.articles)))
        rows = [(name, one_line(text)) for name, text in rows if text or name in ("was", "now")]
        yield f"sentence {change.id}: the decoder's choice {change.rank} wins"
        yield from (f"  {line}" for line in align_pairs(rows))
