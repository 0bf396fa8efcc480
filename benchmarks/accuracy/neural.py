"""Held-out gains on neural and LLM output: one `tune` and one `rescore` in each direction.

The recipes were chosen by cross-validation inside the dev halves.
"""

from benchmarks.support.common import parser, show
from benchmarks.support.shared_lists import HALVES, load_half
from rescoring.runtime.progress import log
from wikirescore import Reading, Scoring, evaluate, read_nbest, rescore, set_threads, tune

NO_MODEL = ("mbr:chrf", "mbr:bleu", "length", "surface")
T5_PROMPT = "translate English to German: "
INVERSE = f"inverse:hf:google-t5/t5-small#{T5_PROMPT}"
EMBEDDINGS = "embed:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
T5_DEPTH = 5
# Each row's list, scorers and depth.
RECIPES = {
    **{name: (name, NO_MODEL, None) for name in ("de-en", "en-de", "zh-en", "beam10", "beam50")},
    **{name: (name, NO_MODEL, None) for name in ("alpaca-7b", "text-davinci-003")},
    "alpaca-7b+models": ("alpaca-7b", (*NO_MODEL, INVERSE, EMBEDDINGS), None),
    "beam10+t5": ("beam10", (*NO_MODEL, f"hf:google-t5/t5-base#{T5_PROMPT}"), T5_DEPTH),
}


def baseline_of(tables, references):
    """The decoder's choices, a model's greedy output, or the system that is best on the whole."""
    names = tables[0].reading.systems
    if not names:
        return [text for table in tables for text in table.texts(table.first_choices())]
    outputs = {
        name: [text for table in tables for text in table.texts(table.offsets[:-1] + number)]
        for number, name in enumerate(names)
    }
    if "greedy" in outputs:
        return outputs["greedy"]
    return max(outputs.values(), key=lambda lines: evaluate(lines, references)[0].score)


def report(label, lines, references, baseline):
    cells = []
    for result in evaluate(lines, references, baseline=baseline, metrics=["bleu", "chrf"]):
        versus = result.comparison
        cells.append(
            f"{result.metric} {versus.baseline:.2f} to {result.score:.2f}, p {versus.p:.3f}"
        )
    show(label, *cells)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=RECIPES, default=RECIPES)
    arguments.add_argument("--threads", type=int)
    options = arguments.parse_args()
    set_threads(options.threads)
    log.disabled = True
    for label in options.only:
        name, models, depth = RECIPES[label]
        tables = [load_half(options.data, name, half) for half in HALVES]
        references = [line for table in tables for line in table.references[0]]
        baseline = baseline_of(tables, references)
        if models == NO_MODEL:
            plain = [
                line for table in tables for line in rescore(table, by="mbr:chrf").translations
            ]
            report(f"{label}, --by mbr:chrf", plain, references, baseline)
        tables = [read_nbest(table, reading=Reading(depth=depth)) for table in tables]
        scoring = Scoring(language="de" if name.startswith("beam") else None)
        tuned = [tune(table, models=models, scoring=scoring) for table in reversed(tables)]
        lines = [
            line for pair in zip(tables, tuned, strict=True) for line in rescore(*pair).translations
        ]
        report(label, lines, references, baseline)


if __name__ == "__main__":
    main()
