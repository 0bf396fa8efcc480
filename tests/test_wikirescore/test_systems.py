"""Several systems, a file each."""

import json

import numpy as np
import pytest
import sacrebleu

from tests.helpers import write
from wikirescore import InputError, Reranker, evaluate, read_nbest, rescore, tune

ERROR_RATES = {"weak": 0.3, "good": 0.08, "fair": 0.12}


@pytest.fixture
def outputs():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijk"), 6)) for _ in range(500)]
    references = [rng.choice(words, 8) for _ in range(120)]
    texts = {"ref": [" ".join(line) for line in references]}
    for name, rate in ERROR_RATES.items():
        noisy = [np.where(rng.random(8) < rate, rng.choice(words, 8), line) for line in references]
        texts[name] = [" ".join(line) for line in noisy]
    for name, lines in texts.items():
        write(f"dev-{name}.txt", lines)
        write(f"test-{name}.txt", lines)
    return texts


def files(half, names=ERROR_RATES):
    return [f"{half}-{name}.txt" for name in names]


def test_equal_outputs_are_votes():
    table = read_nbest(systems={"a": ["x"], "b": ["y"], "c": ["y "]})
    assert table.features.matrix.tolist() == [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
    assert rescore(table, {"system.a": 1.5, "system.b": 1, "system.c": 1}).translations == ["y"]
    assert rescore(table, by="consensus").translations == ["y"]


def test_tuning_starts_from_the_best_system_and_files_may_come_in_any_order(outputs, command):
    tuned = tune(refs="dev-ref.txt", systems=files("dev"), models="mbr:chrf")
    best = sacrebleu.corpus_bleu(outputs["good"], [outputs["ref"]]).score
    assert (tuned.figures.best_system, tuned.figures.decoder) == ("dev-good", pytest.approx(best))
    assert tuned.figures.cross_validated > best + 1
    tuned.weights.save("weights.json")
    expected = rescore(weights=tuned, systems=files("dev")).translations
    shuffled = files("test", ["fair", "weak", "good"])
    _, out, said = command("rescore", "--systems", *shuffled, "--ref", "test-ref.txt")
    assert out.splitlines() == expected
    assert f"against dev-good's {best:.2f}" in said
    first = {f"dev-{name}": outputs[name][0] for name in reversed(ERROR_RATES)}
    assert Reranker.load().rerank(first)[0].text == expected[0]
    with pytest.raises(InputError, match="the weights are for the 3 systems"):
        rescore(systems=shuffled[:2])


def test_a_system_that_is_out_of_step_is_refused(outputs):
    write("dev-fair.txt", outputs["fair"][1:])
    with pytest.raises(InputError, match="dev-fair.txt:120: 119 lines"):
        read_nbest(systems=files("dev"))
    write("dev-fair.txt", [*outputs["fair"][:60], *outputs["fair"][61:], "more"])
    with pytest.raises(InputError, match="dev-fair.txt: does not translate the same"):
        read_nbest(systems=files("dev"))


def test_each_system_is_compared_with_the_baseline(outputs, command):
    arguments = ["evaluate", "--ref", "dev-ref.txt", "--systems", *files("dev")]
    weak, good, _ = json.loads(command(*arguments, "--json")[1])
    alone = evaluate(outputs["good"], outputs["ref"], baseline=outputs["weak"])[0]
    assert (weak["system"], weak["comparison"]) == ("dev-weak", None)
    assert (good["score"], good["comparison"]["p"]) == (alone.score, alone.comparison.p)
    assert f"{alone.comparison.difference:+.2f}" in command(*arguments)[1]
    assert len(evaluate(files("dev"), "dev-ref.txt")[0].runs) == 3
