"""Files that an earlier version wrote must keep opening, with the same results.

Never regenerate a folder under tests/stored. A new format gets a new folder beside it.
"""

import json
from pathlib import Path

import pytest

from wikirescore import Retrieval, label, read_nbest, rescore, score

FOLDERS = sorted(Path(__file__).parents[1].glob("stored/*"))


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(
    "folder, weights",
    [(folder, path.name) for folder in FOLDERS for path in sorted(folder.glob("*weights.json"))],
)
def test_weights_and_their_models(folder, weights, device):
    if "ngram" in weights:
        pytest.importorskip("kenlm")
    scores = rescore(folder / "list", folder / weights).scores
    assert scores.tolist() == pytest.approx(expected(folder)[weights], abs=device.tolerance)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("space", ["tfidf", "lsa", "lda"])
def test_the_index(folder, space, device):
    found = label(
        folder / "index", ["Säulen aus Stein"], retrieval=Retrieval(rank=space, vectors=space)
    ).sentences[0]
    assert found.words[0].label == "Bauwesen nach Bauteil"
    assert [score for _, score in found.articles] == pytest.approx(
        expected(folder)[space], abs=1e-4
    )


@pytest.mark.parametrize("model", ["transformer", "rnn"])
def test_translation_models(model, device):
    folder = FOLDERS[0]  # their format has not changed since
    table = score(read_nbest(folder / "list", source=folder / "source"), folder / model)
    assert table.column("NMT0.text").tolist() == pytest.approx(
        expected(folder)[model], abs=device.tolerance
    )
