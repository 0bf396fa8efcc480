"""The `demo` command, which runs the other commands."""

import shlex
import shutil
import sys
from argparse import ArgumentParser
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from rescoring.options import Option
from rescoring.storage.folders import FolderKind, write_manifest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace
from wiki.index import INDEX
from wikirescore.commands.build_wikicat import BuildWikicatCommand
from wikirescore.commands.evaluate import EvaluateCommand
from wikirescore.commands.rescore import RescoreCommand
from wikirescore.commands.train_lm import TrainLmCommand
from wikirescore.commands.tune import TuneCommand
from wikirescore.inputs.settings import Device
from wikirescore.options.arguments import add_flags
from wikirescore.options.command import Command, OutputFolder
from wikirescore.options.flags import build_settings

FILES = (
    "wikipedia.xml.bz2",
    "text.en",
    "*.simulated.nbest",
    "dev.ref",
    "test.ref",
    "examples.jsonl",
)
EXCERPT = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
NEWS = "lee_background.cor"
STEPS: dict[str, type[Command]] = {
    "build-wikicat": BuildWikicatCommand,
    "train-lm": TrainLmCommand,
    "tune": TuneCommand,
    "rescore": RescoreCommand,
    "evaluate": EvaluateCommand,
}
CAVEAT = (
    "The 106 articles are real. The n-best lists are simulated from news sentences, so the\n"
    "gain below shows that the chain works, not what a real system would gain."
)


class DemoCommand(Command, frozen=True, kw_only=True):
    """Run the whole chain on the Wikipedia excerpt that gensim installs, with simulated lists.

    wikirescore demo
    """

    out: OutputFolder = "demo"
    epochs: Annotated[int, Option("also train an LSTM, for N passes", at_least=0)] = 0
    overwrite: Annotated[
        bool, Option("replace an earlier demo, which is otherwise kept beside the new one")
    ] = False
    device: Device = "auto"

    def run(self) -> None:
        """Print each command of the chain, and its output."""
        from lm.model import MODEL

        out = Path(self.out).resolve()
        parts = {"index": INDEX, "lm": MODEL}
        kind = FolderKind("wikirescore demo folder", 1, "wikirescore demo", FILES, parts)
        check_output_folder(out, kind)
        print(CAVEAT)
        with workspace(out, self.epochs) as work:
            folder = work / "demo"
            folder.mkdir(exist_ok=True)
            with chdir(folder):
                self._run_chain()
            write_manifest(folder, kind, {})
            publish(folder, out, kind, self.overwrite)
        print(f"\nThese files are in {self.out}.")
        print(f"Open {Path(self.out, 'report.html')} in a browser.")

    def _run_chain(self) -> None:
        from gensim.test.utils import datapath

        from wikirescore.simulation import write_demo_data

        device = [] if self.device == "auto" else ["--device", self.device]
        shutil.copy2(datapath(EXCERPT), "wikipedia.xml.bz2")
        _run_step("build-wikicat index --dump wikipedia.xml.bz2 --min-pages 0 --topics none")
        write_demo_data(Path(datapath(NEWS)), Path())
        models = "index"
        if self.epochs:
            _run_step(f"train-lm text.en --wiki index --out lm --epochs {self.epochs}", *device)
            models += " lm"
        _run_step(f"tune dev.simulated.nbest --ref dev.ref --model {models}", *device)
        report = "--ref test.ref --report report.html"
        _run_step(f"rescore test.simulated.nbest --out best.txt {report}", *device)
        _run_step("evaluate best.txt --ref test.ref --nbest test.simulated.nbest")
        _run_step("rescore examples.jsonl --explain", *device)


def _run_step(line: str, *more_arguments: str) -> None:
    name, *arguments = [*line.split(), *more_arguments]
    print(f"\n$ wikirescore {shlex.join([name, *arguments])}", flush=True)
    parser = ArgumentParser()
    add_flags(parser, STEPS[name])
    build_settings(STEPS[name], vars(parser.parse_args(arguments))).run()
    sys.stdout.flush()
