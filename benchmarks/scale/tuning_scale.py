"""Time and memory of tune on simulated lists of 3,000 hypotheses and 23 features a sentence."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.support.common import parser, seconds_and_memory, show, wikirescore

DEPTH, FEATURES, LENGTH = 3000, 23, 25


def joined(values, width):
    return pc.binary_join(
        pa.FixedSizeListArray.from_arrays(values, width).cast(pa.list_(pa.string())), " "
    )


def write_list(folder, sentences):
    rng, words = np.random.default_rng(0), pa.array([f"w{n}" for n in range(20_000)])
    with (folder / "list").open("w") as nbest, (folder / "ref").open("w") as references:
        for number in range(sentences):
            reference, wrong = (
                rng.integers(len(words), size=LENGTH),
                rng.random((DEPTH, LENGTH)) < 0.3,
            )
            features = (rng.normal(size=(DEPTH, FEATURES)) - 0.1 * wrong.sum(1, keepdims=True)) * 10
            order = np.argsort(-features[:, 0])
            ids = np.where(wrong, rng.integers(len(words), size=LENGTH), reference)[order]
            texts = joined(words.take(ids.ravel()), LENGTH).to_pylist()
            values = joined(pa.array(features[order].round(4).ravel()), FEATURES).to_pylist()
            nbest.writelines(
                f"{number} ||| {t} ||| F0= {v} ||| {v.partition(' ')[0]}\n"
                for t, v in zip(texts, values, strict=True)
            )
            references.write(" ".join(words.take(reference).to_pylist()) + "\n")


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--methods", nargs="+", default=["listnet", "mert", "mira", "pro"])
    methods = arguments.parse_args().methods
    with tempfile.TemporaryDirectory() as name:
        for sentences in (100, 1000):
            write_list(Path(name), sentences)
            for method in methods:
                words = [
                    "tune",
                    "list",
                    "--ref",
                    "ref",
                    "--method",
                    method,
                    *["--folds", 0] * (method != "listnet"),
                ]
                seconds, memory = seconds_and_memory(*wikirescore(*words), cwd=name)
                show(
                    f"{sentences} sentences, {Path(name, 'list').stat().st_size / 1e9:.2f} GB",
                    method,
                    f"{seconds:.1f} s",
                    f"{memory:.2f} GB",
                )


if __name__ == "__main__":
    main()
