"""What --model INDEX gains, by the index's size; and whether its articles hold any reference."""

import json
from pathlib import Path

import numpy as np

import wikirescore as wr
from benchmarks.support.common import parser, show
from benchmarks.support.dumps import articles_of
from rescoring.storage.files import read_lines
from rescoring.text.tokens import Tokens
from wiki.ngrams.tokeniser import tokenise

# The start of each half's file names, the references' ending, and the metric.
TASKS = {
    "fr-en-moses": ("fr-en-moses/", "ref", "bleu"),
    "clean": ("librispeech/clean.", "ref.xz", "wer"),
    "other": ("librispeech/other.", "ref.xz", "wer"),
}
WINDOW = 8  # words. Shorter references are mostly stock phrases, and are not looked for.


def halves(data, task):
    start, ending, _ = TASKS[task]
    return [(data / f"{start}{h}.nbest.xz", data / f"{start}{h}.{ending}") for h in ("dev", "test")]


def held_out_score(data, task, index, work):
    """Tune on each half by minimum risk, rescore the other, and score both outputs together."""
    metric = TASKS[task][2]
    lists = halves(data, task)
    outputs, references = [], []
    for (nbest, refs), (other_nbest, other_refs) in zip(lists, lists[::-1], strict=True):
        tuned = wr.tune(nbest, refs, index, tuning=wr.Tuning(method="risk", metric=metric, folds=0))
        outputs += wr.rescore(other_nbest, tuned.weights).translations
        references += read_lines(other_refs)
    for name, lines in (("output", outputs), ("references", references)):
        (work / name).write_text("".join(f"{line}\n" for line in lines))
    return wr.evaluate(work / "output", work / "references", metrics=metric)[0].score


def window_hashes(tokens):
    """A hash of the WINDOW words from each position on, across sentence ends."""
    words = np.array([hash(word) for word in tokens.words], np.int64)[tokens.ids]
    hashes = np.zeros(max(0, len(words) - WINDOW + 1), np.int64)
    for place in range(WINDOW):
        hashes = hashes * 1_000_003 + words[place : place + len(hashes)]
    return hashes


def leaked_references(references, index):
    """Those of which every window is in the articles, ignoring case, punctuation and digits."""
    tokens = tokenise(Tokens.from_lines(references), index.language, punctuated=False)
    wanted, positions = np.unique(window_hashes(tokens), return_inverse=True)
    is_found = np.zeros(len(wanted), bool)
    for sentences in index.sentences():
        hashes = window_hashes(tokenise(sentences, index.language, punctuated=False))
        places = np.searchsorted(wanted, hashes).clip(max=len(wanted) - 1)
        is_found[places[wanted[places] == hashes]] = True
    spans = zip(references, tokens.offsets, tokens.offsets[1:] - WINDOW + 1, strict=False)
    return [
        line for line, start, end in spans if end > start and is_found[positions[start:end]].all()
    ]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    options = arguments.parse_args()
    data, work = options.data, options.work
    dump = data / "wiki/en-large.xml.xz"
    whole = wr.build_index(work / "size-all", dump, topics=())
    tenth = work / "tenth.jsonl"
    if not tenth.exists():
        tenth.write_text("".join(f"{json.dumps(a)}\n" for a in list(articles_of(whole))[::10]))

    show("index", "words", "disk", *TASKS)
    sources = {"tenth": [tenth], "all": [dump], "more": [dump, data / "wiki/more-articles"]}
    for name, dumps in sources.items():
        index = work / f"size-{name}"
        wr.build_index(index, dumps, topics=())
        words = sum(len(block.ids) for block in wr.Index(index).sentences())
        disk = sum(file.stat().st_size for file in index.rglob("*")) / 1e9
        scores = [f"{held_out_score(data, task, index, work):.2f}" for task in TASKS]
        show(name, f"{words:,}", f"{disk:.1f} GB", *scores)

    references = [x for task in TASKS for _, refs in halves(data, task) for x in read_lines(refs)]
    leaked = leaked_references(references, wr.Index(work / "size-more"))
    show(f"{len(leaked)} of {len(references):,} references are in the articles", *leaked)


if __name__ == "__main__":
    main()
