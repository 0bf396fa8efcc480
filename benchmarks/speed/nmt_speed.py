"""The small Transformer on Multi30k: its BLEU, and whole commands' times beside JoeyNMT's."""

from functools import partial
from pathlib import Path

import sacrebleu

from benchmarks.support import joey
from benchmarks.support.common import parser, run, show, side_by_side, timed, wikirescore
from kgnmt.model import NmtModel
from kgnmt.text.words import joined
from rescoring.storage.files import read_lines

TIMED_PAIRS = 5_000


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--joey", help="the python of an environment that has JoeyNMT 2.3")
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    arguments.add_argument("--threads", default=2, help="for training the model that is scored")
    options = arguments.parse_args()
    work = (options.work / "nmt-speed").resolve()

    def text(part, language):
        return options.data / "parallel" / f"multi30k.{part}.{language}.xz"

    def bleu(lines):
        return f"BLEU {sacrebleu.corpus_bleu(lines, [read_lines(text('test', 'en'))]).score:.1f}"

    pairs = ("--source", text("train", "fr"), "--target", text("train", "en"))
    training = wikirescore("nmt", "train", *pairs, "--epochs", 5, "--out", work / "model")
    show("training", f"{timed(partial(run, *training, '--threads', options.threads))[0]:.0f} s")
    translate = partial(run, *wikirescore("nmt", "translate", work / "model", text("test", "fr")))
    show("wikirescore", bleu(translate().splitlines()))
    if not options.joey:
        return

    model = NmtModel.load(work / "model")
    for key, side, language in (("src", model.source, "fr"), ("trg", model.target, "en")):
        joey.write_units(side, text("train", language), work / f"train.{key}", TIMED_PAIRS)
        joey.write_units(side, text("valid", language), work / f"dev.{key}", 5)
        lines = read_lines(text("train", language))[:TIMED_PAIRS]
        (work / f"part.{language}").write_text("".join(f"{line}\n" for line in lines))
    joey.write_units(model.source, text("test", "fr"), work / "test.src")
    joey.write_checkpoint(model, work / "same" / "best.ckpt")

    def joey_translate(batch):
        config = joey.write_config(model, work, "same", 1, batch, tied=False)
        # Its own --output-path crashes in 2.3.
        command = 'exec "$0" -m joeynmt translate "$1" > "$2" < "$3"'
        run("sh", "-c", command, options.joey, config, work / "joey.out", work / "test.src")

    def joey_train(batch):
        config = joey.write_config(model, work, "fresh", batch, 5, tied=True)
        run(options.joey, "-m", "joeynmt", "train", config, "--skip-test")

    def own_train():
        run("rm", "-rf", work / "fresh-own")
        pairs = ("--source", work / "part.fr", "--target", work / "part.en")
        same = ("--pieces", model.settings.recipe.size.pieces, "--batch-words", 1150)
        run(*wikirescore("nmt", "train", *pairs, *same, "--epochs", 1, "--out", work / "fresh-own"))

    for task, own, theirs, batches in (
        ("translating", translate, joey_translate, (8, 32)),
        ("an epoch", own_train, joey_train, (1500, 4000)),
    ):
        peers = {f"JoeyNMT, batch {batch}": partial(theirs, batch) for batch in batches}
        times = side_by_side({"wikirescore": own, **peers}, repeats=1)
        ratio = min(times[name] for name in peers) / times["wikirescore"]
        show(task, *(f"{name} {seconds:.1f} s" for name, seconds in times.items()), f"{ratio:.1f}x")
    output = [joined(line.split()) for line in read_lines(work / "joey.out")]
    show("JoeyNMT with the same weights", bleu(output))


if __name__ == "__main__":
    main()
