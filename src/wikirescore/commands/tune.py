"""The `tune` command."""

import sys
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from rescoring.errors import InputError
from rescoring.options import Option, files_of
from rescoring.runtime.cluster import cluster
from rescoring.runtime.progress import log
from rescoring.storage.files import is_standard_output, is_stream, write_atomically
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import check_not_an_input
from rescoring.text.result_tables import better_or_worse
from wikirescore.inputs.settings import Decoding
from wikirescore.options.command import Command, Json, OverwriteFile, ReportGroup, Scheduler
from wikirescore.options.flags import Group
from wikirescore.options.tune import TuneOptions
from wikirescore.printing import align_pairs, encode_lines

if TYPE_CHECKING:
    from wikirescore.api.tune import TuningFigures

DECODER = "Moses's loop"


class TuneCommand(Command, frozen=True, kw_only=True):
    """Find the weights that merge the decoder's scores with the models', and write them.

    wikirescore tune dev.nbest --ref dev.ref --model lm
    wikirescore tune --systems a.en b.en c.en --ref dev.ref --model mbr:chrf
    wikirescore tune --decoder 'moses -threads 8' --start moses.ini --source dev.fr --ref dev.en
    """

    options: Annotated[TuneOptions, Group()]
    out: Annotated[
        str | None,
        Option(
            "the weights file to write",
            metavar="FILE",
            default_help="weights.json; with --decoder, moses.ini in --work",
        ),
    ] = None
    overwrite: OverwriteFile = False
    json: Json = False
    decoder: Annotated[
        str | None,
        Option(
            "in place of a list, decode and tune in turn with this shell command; it gets Moses's "
            "arguments, unless it has {config}, and perhaps {source}, {nbest} and {size}",
            metavar="COMMAND",
            section=DECODER,
        ),
    ] = None
    decoding: Annotated[Decoding, Group(DECODER)]
    page: ReportGroup
    scheduler: Scheduler = None

    def run(self) -> None:
        """Write the weights and any report, and print the tuning list's scores."""
        from wikirescore.api.tune import tune

        if self.decoder:
            self._tune_decoder(self.decoder)
            return
        self._check_outputs()
        options = self.options
        with cluster(self.scheduler):
            tuned = tune(
                options.inputs.read(options.nbest),
                options.ref,
                options.model,
                tuning=options.tuning,
                start=options.start,
                scoring=options.scoring,
                matching=options.matching,
            )
            tuned.weights.save(self._weights_path, overwrite=self.overwrite)
            if tuned.figures.tuned == tuned.figures.decoder:
                log.info(
                    "no clear gain was found; a stronger --model or more sentences may give one"
                )
            if self.page.report:
                from wikirescore.report.write_html import write_html

                write_html(tuned, self.page.report, wiki=self.page.wiki, overwrite=self.overwrite)
        self._print(tuned.figures, _figure_lines(tuned.figures, self._weights_path))

    @property
    def _weights_path(self) -> str:
        return self.out or "weights.json"

    def _tune_decoder(self, command: str) -> None:
        from wikirescore.api.tune_decoder import tune_decoder

        options, inputs = self.options, self.options.inputs
        if not (options.start and inputs.source and options.ref):
            raise InputError("--decoder needs --start moses.ini, --source and --ref")
        if options.nbest or options.model or inputs.systems or inputs.columns or self.page.report:
            raise InputError(
                "--decoder tunes the decoder's own features on its own lists; leave out any list, "
                "--model, --columns and --report"
            )
        tuned = tune_decoder(
            command,
            options.start,
            inputs.source,
            options.ref,
            self.out,
            decoding=self.decoding,
            tuning=options.tuning,
            reading=inputs.reading,
            matching=options.matching,
            overwrite=self.overwrite,
        )
        rows = [
            (
                f"run {number}",
                f"{tuned.metric} {run.score:.2f}, {run.new_hypotheses:,} new hypotheses",
            )
            for number, run in enumerate(tuned.runs, 1)
        ]
        rows += [("stopped", tuned.reason), ("weights", f"{tuned.config}, from run {tuned.best}")]
        self._print(tuned, align_pairs(rows))

    def _check_outputs(self) -> None:
        """Before the work, which a bad name would waste."""
        from rescoring.weights.weights import check_weights_file, previous_path

        options = self.options
        self.page.check(
            [*options.input_paths, *files_of(self.page), self._weights_path], self.overwrite
        )
        # Starting from the output itself loses nothing, since that becomes the previous file.
        check_weights_file(
            self._weights_path, replace(options, start=None).input_paths, self.overwrite
        )
        if options.start and not is_stream(self._weights_path):
            check_not_an_input(previous_path(Path(self._weights_path)), [options.start])

    def _print(self, result: object, lines: list[str]) -> None:
        text = to_json(result) if self.json else encode_lines(lines)
        if is_standard_output(self._weights_path):  # which must hold the weights alone
            sys.stderr.write(text.decode())
        else:
            write_atomically("-", [text])


def _figure_lines(figures: "TuningFigures", weights_path: str) -> list[str]:
    def beside_decoder(score: float) -> str:
        change = score - figures.decoder
        if figures.metric in ("WER", "TER"):
            return f"{score:.2f} ({change:+.2f}, {better_or_worse(change, lower_is_better=True)})"
        return f"{score:.2f} ({change:+.2f})"

    rows = [
        (f"{figures.best_system or 'decoder'} {figures.metric}", f"{figures.decoder:.2f}"),
        (f"tuned {figures.metric}", beside_decoder(figures.tuned)),
    ]
    if len(figures.runs) > 1:
        spread = f"{mean(figures.runs):.2f}, deviation {stdev(figures.runs):.2f}"
        rows.append((f"{len(figures.runs)} runs alone", spread))
    if figures.cross_validated is not None:
        rows.append(("cross-validated", beside_decoder(figures.cross_validated)))
    rows += [
        ("oracle", beside_decoder(figures.oracle)),
        ("length ratio", f"{figures.length_ratio:.3f}"),
        ("signature", figures.signature),
        ("weights", f"{weights_path}, by {figures.method}"),
    ]
    return align_pairs(rows)
