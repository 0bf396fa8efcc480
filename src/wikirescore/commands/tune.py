"""The `tune` command."""

import sys
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from rescoring.options import Option, files_of
from rescoring.runtime.cluster import cluster
from rescoring.runtime.progress import log
from rescoring.storage.files import is_standard_output, is_stream, write_atomically
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import check_not_an_input
from rescoring.text.result_tables import better_or_worse
from wikirescore.options.command import Command, Json, OverwriteFile, ReportGroup, Scheduler
from wikirescore.options.flags import Group
from wikirescore.options.tune import TuneOptions
from wikirescore.printing import align_pairs, encode_lines

if TYPE_CHECKING:
    from wikirescore.api.tune import TuningFigures


class TuneCommand(Command, frozen=True, kw_only=True):
    """Find the weights that merge the decoder's scores with the models', and write them.

    wikirescore tune dev.nbest --ref dev.ref --model lm
    """

    options: Annotated[TuneOptions, Group()]
    out: Annotated[str, Option("the weights file to write", metavar="FILE")] = "weights.json"
    overwrite: OverwriteFile = False
    json: Json = False
    page: ReportGroup
    scheduler: Scheduler = None

    def run(self) -> None:
        """Write the weights and any report, and print the tuning list's scores."""
        from wikirescore.api.tune import tune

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
            tuned.weights.save(self.out, overwrite=self.overwrite)
            if tuned.figures.tuned == tuned.figures.decoder:
                log.info(
                    "no clear gain was found; a stronger --model or more sentences may give one"
                )
            if self.page.report:
                from wikirescore.report.write_html import write_html

                write_html(tuned, self.page.report, wiki=self.page.wiki, overwrite=self.overwrite)
        self._print(tuned.figures)

    def _check_outputs(self) -> None:
        """Before the work, which a bad name would waste."""
        from rescoring.weights.weights import check_weights_file, previous_path

        options = self.options
        self.page.check([*options.input_paths, *files_of(self.page), self.out], self.overwrite)
        # Starting from the output itself loses nothing, since that becomes the previous file.
        check_weights_file(self.out, replace(options, start=None).input_paths, self.overwrite)
        if options.start and not is_stream(self.out):
            check_not_an_input(previous_path(Path(self.out)), [options.start])

    def _print(self, figures: "TuningFigures") -> None:
        text = to_json(figures) if self.json else encode_lines(_figure_lines(figures, self.out))
        if is_standard_output(self.out):  # which must hold the weights alone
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
        (f"decoder {figures.metric}", f"{figures.decoder:.2f}"),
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
        ("weights", weights_path),
    ]
    return align_pairs(rows)
