import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import sacrebleu

import wikirescore
from kgnmt.decoding.translator import Translator
from rescoring.neural import trainer as loop
from tests.entity_world import recipe, write_world
from tests.helpers import same_weights, write
from tests.simulated_lists import lines_of, write_list
from wikirescore import nmt

SMALL = "--width 16 --heads 2 --feed-forward 16 --encoder-layers 1 --decoder-layers 1 --threads 1"
DATA = f"--source train.fr --target train.en {SMALL} --learning-rate 0.02 --float32"
SOURCES = ["je vois Kabo .", "", "voici un fleuve .", "Xyzzy est loin ."]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_world(tmp_path_factory.mktemp("world"), size=20).folder
    rare = [f"Rare{n}" for n in range(200)]
    for name, ending in (("train.fr", "est loin ."), ("train.en", "is far .")):
        with (folder / name).open("a") as file:
            file.writelines(f"{word} {ending}\n" for word in rare)
    data = nmt.Data(source=folder / "train.fr", target=folder / "train.en")
    wikirescore.set_threads(1)
    nmt.train(data, folder / "bpe", recipe=recipe(epochs=8))
    nmt.train(data, folder / "word", "rnn+word", recipe(epochs=12, reverse=True))
    nmt.train(
        nmt.Data(source=data.target, target=data.source), folder / "back", recipe=recipe(epochs=8)
    )
    return folder


@pytest.fixture(autouse=True)
def here(trained, tmp_path, device):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    write("test.fr", SOURCES)


@pytest.mark.parametrize("model", ["bpe", "word"])
def test_a_list_has_the_scores_that_the_scorer_gives(command, device, model):
    assert command("nmt", "translate", model, "test.fr", "--nbest", 5, "--out", "list")[0] == 0
    table = wikirescore.score(wikirescore.read_nbest("list", source="test.fr"), model)
    assert np.diff(table.offsets).tolist()[:2] == [5, 1]
    np.testing.assert_allclose(
        table.column("NMT0.text"), table.column("Translation0"), atol=device.tolerance
    )
    assert (
        table.texts(table.first_choices())
        == command("nmt", "translate", model, "test.fr")[1].splitlines()
    )


def test_tune_and_rescore_take_its_lists_and_its_models(command):
    sources, references = (
        Path(name).read_text().splitlines()[::9] for name in ("train.fr", "train.en")
    )
    write("dev.fr", sources), write("dev.en", references)
    command("nmt", "translate", "bpe", "dev.fr", "--nbest", 5, "--out", "list")
    tune = ["tune", "list", "--ref", "dev.en", "--model", "word", "inverse:back", "--json"]
    assert "give --source" in command(*tune)[2]
    figures = json.loads(command(*tune, "--source", "dev.fr")[1])
    output = command("rescore", "list", "--source", "dev.fr")[1].splitlines()
    assert sacrebleu.corpus_bleu(
        output, [references], tokenize="none", force=True
    ).score == pytest.approx(figures["tuned"])


def test_the_inverse_scorer_is_the_other_directions_own(device):
    def scored(source, hypothesis, model):
        table = wikirescore.read_nbest(
            write("list", [f"0 ||| {hypothesis} ||| F= 0"]), source=write("source", [source])
        )
        return wikirescore.score(table, model).features.matrix[0, 1]

    french, english = "voici un fleuve .", "here is a town ."
    assert scored(french, english, "inverse:back") == pytest.approx(
        scored(english, french, "back"), abs=device.tolerance
    )


def test_unknown_words_are_copied_or_looked_up(command):
    def last(*options):
        return command("nmt", "translate", "word", "test.fr", *options)[1].splitlines()[-1]

    assert last("--no-copy") == "<unk> is far ."
    copied = last().removesuffix(" is far .")
    assert copied in SOURCES[-1].split()
    assert last("--dictionary", write("words", [f"{copied}\tNo Where", ""])) == "No Where is far ."


def test_an_untidy_file_gives_the_same_translations():
    untidy = write(
        "untidy", "\ufeff" + "".join(f" {line.replace(' ', '  ')}\r\n" for line in SOURCES)
    )
    assert nmt.translate("bpe", untidy) == nmt.translate("bpe", SOURCES)
    assert nmt.translate("bpe", write("empty", "")) == nmt.translate_nbest("bpe", [], 3) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --source train.fr --target test.fr --out new", "test.fr has 4; line n"),
        (f"train {DATA} --system multitask --out new", "give --source-graph or --target-graph"),
        (f"train {DATA} --source-graph graph.tsv --out new", "would not use the graph"),
        (
            f"train {DATA} --source-graph train.en --system rc --out new",
            "train.en:1: expected a head",
        ),
        (f"train {DATA} --out train.fr", "would replace train.fr"),
        (f"train {DATA} --width 15 --out new", "a multiple of 4"),
        ("translate bpe test.fr --out test.fr", "would replace test.fr"),
        ("translate bpe test.fr --nbest 0", "nbest must be from 1 to 1,000"),
        ("translate bpe long", "long:2: over the limit of 1,024 units"),
        ("translate new test.fr", "make one with wikirescore nmt train"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(command, line, message):
    write("long", ["voici", "voici " * 2000])
    before = set(Path().iterdir())
    status, output, error = command("nmt", *line.split())
    assert (status, output, error.count("\n"), set(Path().iterdir())) == (2, "", 1, before)
    assert message in error


def test_an_interrupted_training_ends_as_an_unbroken_one_would(command, device, monkeypatch):
    line = f"nmt train {DATA} --epochs 2 --system multitask --source-graph graph.tsv --out".split()
    command(*line, "whole")
    step = loop.Trainer._step

    def interrupted(self, rows):
        if self.position.step == 9:
            raise KeyboardInterrupt
        step(self, rows)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop.Trainer, "_step", interrupted)
        assert command(*line, "broken")[0] == 130
    assert "resuming" in command(*line, "broken")[2]
    assert same_weights("whole", "broken", device.name)
    assert "already trained" in command(*line, "broken")[2]


def test_comparing_systems(command):
    systems = (
        "transformer,multitask+target,entity+multitask,hybrid+rc,character+mono,rnn+word,rnn+el-kge"
    )
    references = Path("train.en").read_text().splitlines()[::20]
    write("test.fr", Path("train.fr").read_text().splitlines()[::20]), write("test.en", references)
    line = f"nmt compare --systems {systems} {DATA} --epochs 2 --source-graph graph.tsv "
    line += "--target-graph graph.tsv --test-source test.fr --test-target test.en --out all"
    (test,) = json.loads(command(*line.split(), "--json")[1])["tests"]
    rows = {row["system"]: row for row in test["rows"]}
    assert rows["rnn+word+el-kge without copying"]["baseline"] == "rnn+word without copying"
    output = Path("all/transformer+bpe+multitask+target.1.txt").read_text().splitlines()
    row = rows["transformer+bpe+multitask+target"]
    assert row["bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(output, [references], tokenize="none", force=True).score
    )
    assert row["gain"] == pytest.approx(row["bleu"] - rows["transformer+bpe"]["bleu"])
    _, tables, notes = command(*line.split(), "--tables", "latex")
    assert (tables.count(r"\begin{tabular}"), notes.count("already trained")) == (3, 7)
    routes = Translator("all/transformer+entity+multitask").model.network.routes
    assert routes["source"].encoder is routes["translation"].encoder is not routes["target"].encoder
    assert routes["target"].decoder is routes["translation"].decoder is not routes["source"].decoder


def test_reasoning_generalises_from_pieces(command):
    """A name's first word gives its tail, one of 60, so chance is 17% at ten guesses."""
    pytest.importorskip("pykeen")
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("bdfgklmnaeiou"), 5)) for _ in range(140)})
    write(
        "large",
        [
            f"{a} {b}\t{r}\t{words[60 + n]}"
            for n, a in enumerate(words[:60])
            for b in words[-8:]
            for r in ("in", "of")
        ],
    )
    line = f"nmt reason {DATA} --width 64 --learning-rate 0.005 --epochs 6 --graph-share 2 "
    line += "--source-graph large --out reasoning --json"
    found = {hits["method"]: hits for hits in json.loads(command(*line.split())[1])}
    assert found["transe"]["unseen"] is found["transh"]["unseen"] is None
    assert all(hits["seen"][1] >= hits["seen"][0] > 40 for hits in found.values())
    assert min(found[method]["unseen"][0] for method in ("transformer", "multitask")) > 40


def test_a_system_for_other_languages_is_refused(command):
    write_list("dev", 1)
    for name in ("check", "tune"):
        line = f"{name} dev.nbest --ref dev.ref --source dev.src --model word"
        status, output, error = command(*line.split())
        assert status and "unknown to NMT0" in output + error


def test_a_system_for_the_other_direction_is_refused(command):
    write_list("dev", 1, sentences=300)
    mirrored = [" ".join(word[::-1] for word in line.split()) for line in lines_of("dev.ref")]
    write("dev.src", mirrored)  # the same letters, so that none is unknown
    line = f"nmt train --source dev.ref --target dev.src {SMALL} --epochs 1 --out wrong"
    command(*line.split())
    line = "score dev.nbest --source dev.src --depth 1 --model"
    assert "give --model inverse:wrong" in command(*line.split(), "wrong")[2]
    assert command(*line.split(), "inverse:wrong")[0] == 0


def test_a_raw_source_is_tokenised_by_its_own_language(command):
    write("fr", ["je ne sais pas si l' eau est dans la rue ."] * 9), write("en", ["water ."] * 9)
    command(
        *f"nmt train --source fr --target en {SMALL} --system word --epochs 1 --out new".split()
    )
    assert Translator("new").model.source.spelling.language == "fr"

    def scored(source):
        sources = write("source", [source] * 25)
        lines = [f"{n} ||| water . ||| F= 0" for n in range(25)]
        return wikirescore.score(
            wikirescore.read_nbest(write("list", lines), source=sources), "new"
        )

    raw, own = (scored(text).column("NMT0.text") for text in ("L'eau est la.", "l' eau est la ."))
    assert (raw == own).all()
