"""demo."""

import shlex
import shutil
import sys
from argparse import ArgumentParser, Namespace
from contextlib import chdir
from pathlib import Path

from rescoring.storage.folders import FolderKind, write_manifest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace
from wikirescore.commands import choice, evaluation, index, models, weights
from wikirescore.commands.options import Run, add_device, add_overwrite

FILES = ("wikipedia.xml.bz2", "text.en", "*.simulated.nbest", "dev.ref", "test.ref")
EXCERPT = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
STEPS = {
    "build-wikicat": index.build_wikicat,
    "train-lm": models.train_lm,
    "tune": weights.tune,
    "rescore": choice.rescore,
    "evaluate": evaluation.evaluate,
}


def demo(parser: ArgumentParser) -> Run:
    """Run the whole chain on the Wikipedia excerpt that gensim installs, with simulated lists.

    wikirescore demo
    """
    parser.add_argument(
        "--out", default="demo", metavar="DIR", help="the folder to write (default: demo)"
    )
    parser.add_argument(
        "--epochs", type=int, default=4, metavar="N", help="passes over the text (default: 4)"
    )
    add_overwrite(parser, "replace an earlier demo, which is otherwise kept beside the new one")
    add_device(parser)

    def run(options: Namespace) -> None:
        from gensim.test.utils import datapath

        from lm.model import MODEL
        from wiki.index import INDEX
        from wikirescore.simulation import write_demo_data

        def step(line: str, *others: str) -> None:
            words = [*line.split(), *others]
            print(f"\n$ wikirescore {shlex.join(words)}", flush=True)
            own = ArgumentParser()
            STEPS[words[0]](own)(own.parse_args(words[1:]))
            sys.stdout.flush()

        out, device = (
            Path(options.out).resolve(),
            [] if options.device == "auto" else ["--device", options.device],
        )
        parts = {"index": INDEX, "lm": MODEL}
        kind = FolderKind("wikirescore demo folder", 1, "wikirescore demo", FILES, parts)
        check_output_folder(out, kind)
        print(
            "The articles are real. The n-best lists are simulated from held-out sentences, so the"
        )
        print("gain below shows that the chain works, not what a real system would gain.")
        with workspace(out, options.epochs) as work:
            (folder := work / "demo").mkdir(exist_ok=True)
            with chdir(folder):
                shutil.copy2(datapath(EXCERPT), "wikipedia.xml.bz2")
                step("build-wikicat index --dump wikipedia.xml.bz2 --min-pages 1")
                write_demo_data(Path("index"), Path())
                step(f"train-lm text.en --wiki index --out lm --epochs {options.epochs}", *device)
                step("tune dev.simulated.nbest --ref dev.ref --model lm", *device)
                report = "--ref test.ref --report report.html --wiki index"
                step(f"rescore test.simulated.nbest --out best.txt {report}", *device)
                step("evaluate best.txt --ref test.ref --nbest test.simulated.nbest")
            write_manifest(folder, kind, {})
            publish(folder, out, kind, options.overwrite)
        print(f"\nThese files are in {options.out}.")
        print(f"Open {Path(options.out, 'report.html')} in a browser.")

    return run
