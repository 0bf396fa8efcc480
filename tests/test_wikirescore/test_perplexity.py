import json
import math

import numpy as np
import pytest

from tests.helpers import table_of_texts, write
from tests.test_lm.tiny_models import build
from wikirescore import Architecture, InputError, Training, perplexity, score, train_lm

LINES = ["anna feeds the dog .", "anna feeds the zebu .", "anna"]
ARPA = "\\data\\\nngram 1=4\nngram 2=1\n\n\\1-grams:\n-3\t<unk>\n0\t<s>\t0\n-1\t</s>\n-2\ta\t0\n\n\\2-grams:\n-1\t<s> a\n\n\\end\\\n"  # noqa: E501


def test_an_ngram_model_worked_by_hand(command):
    pytest.importorskip("kenlm")
    arguments = ["perplexity", write("text", "a b a\r\n\r\n"), "--model", write("m.arpa", ARPA)]
    (result,) = json.loads(command(*arguments, "--json")[1])
    assert result["perplexity"] == pytest.approx(10 ** (7 / 4))
    assert result["without_oov"] == pytest.approx(10 ** (4 / 3))
    assert result["oov_rate"] == pytest.approx(1 / 3)
    assert f"m.arpa\t1\tb\t{-3 * math.log(10):.4f}\tOOV\n" in command(*arguments, "--words")[1]


@pytest.mark.parametrize(
    "model, column", [("lm", "LSTM0.word"), ("index", "Wiki0.ngram"), ("hf:model", "HF0.text")]
)
def test_the_words_scores_add_up_to_the_scorers_and_depend_only_on_earlier_words(
    toy, model, column
):
    if model.startswith("hf:"):
        build("GPT-2")
    else:
        model = toy / model
    (result,) = perplexity(LINES, model, words=True)
    sums = [sum(word.log_prob for word in sentence) for sentence in result.words]
    assert sums == pytest.approx(score(table_of_texts(LINES), model).column(column), abs=2e-3)
    first, second, _ = result.words
    assert [w.log_prob for w in first[:3]] == pytest.approx([w.log_prob for w in second[:3]])
    assert result.per_word == pytest.approx(np.exp(-sum(sums) / 14))
    assert column == "HF0.text" or (second[3].word, second[3].oov) == ("zebu", True)


def test_a_backward_models_scores_stand_by_their_own_words(toy):
    small = Architecture(embedding=8, layers=(8,), reverse=True)
    train_lm(write("text", LINES * 20), "lm", architecture=small, training=Training(epochs=1))
    first, second, _ = perplexity(LINES, "lm", words=True)[0].words
    assert first[4] == second[4]  # the full stop, which it reads first
    assert first[0].log_prob != second[0].log_prob


def test_a_scorer_without_probabilities_is_refused():
    with pytest.raises(InputError, match="consensus: gives no probability"):
        perplexity(LINES, "consensus")


def test_utterance_ids_are_no_words_and_a_list_is_no_text(toy):
    keyed = [f"utt-{number} {line}" for number, line in enumerate(LINES)]
    assert perplexity(keyed, toy / "lm") == perplexity(LINES, toy / "lm")
    with pytest.raises(InputError, match="seems to be an n-best list"):
        perplexity(toy / "dev.nbest", toy / "lm")
