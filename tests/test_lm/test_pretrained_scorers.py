"""The noisy channel, prompts with a source, and encoders, against one plain pass at a time."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from lm.hf.loading import precision_for
from lm.hf.scorer import HuggingFaceScorer
from lm.hf.texts import recased
from tests.helpers import write
from tests.test_lm import tiny_models as tiny
from tests.test_lm.test_hugging_face import assert_close, causal_losses, translation_losses
from tests.test_lm.tiny_models import build
from wikirescore import InputError, Scoring, read_nbest, score

LISTS = [["the boat isn't red.", "the goat isn't red.", ""], ["here.", "here.", "there, too."]]
SOURCES = ["Le bateau n'est pas rouge.", "Ici."]
PAIRS = [(source, text) for source, texts in zip(SOURCES, LISTS, strict=True) for text in texts]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def scored(model, lists=LISTS, scores=None, **settings):
    return score(lists, model, scores=scores, source=SOURCES, scoring=Scoring(**settings))


def encoder(family="RoBERTa", loader="AutoModel", **settings):
    tokenizer = tiny.letters("<s> $A </s>", extra=["<mask>"], mask_token="<mask>")
    return build(family, tokenizer, loader, **settings)


@pytest.mark.parametrize("family", ["T5", "BART"])
def test_the_noisy_channel_scores_the_source(family, device):
    model, tokenizer = build(family)
    expected = translation_losses(model, tokenizer, [t for _, t in PAIRS], [[s] for s, _ in PAIRS])
    assert_close(scored("inverse:hf:model").column("InverseHF0.source"), expected)


@pytest.mark.parametrize("is_inverse", [False, True])
def test_a_causal_model_reads_the_source_in_its_prompt_and_is_not_scored_on_it(is_inverse, device):
    model, tokenizer = build("GPT-2")
    expected = []
    for given, text in [pair[::-1] for pair in PAIRS] if is_inverse else PAIRS:
        prompt = tokenizer(f"Q {given} A,", add_special_tokens=False).input_ids
        ids = [0, *tokenizer(f"Q {given} A,{text}", add_special_tokens=False).input_ids, 2]
        log_probs = model(torch.tensor([ids])).logits[0].log_softmax(1)
        expected.append(sum(log_probs[n, ids[n + 1]] for n in range(len(prompt), len(ids) - 1)))
    table = scored("inverse:" * is_inverse + "hf:model#Q {source} A,")
    assert_close(table.column(table.added[0]), expected)


def test_text_in_capitals_is_recased():
    assert recased('I THINK I\'M IN ROME. "YES"', "en") == 'I think I\'m in rome. "Yes"'
    model, tokenizer = build("GPT-2")
    found = score([["THE BOAT I SAW"]], "hf:model").column("HF0.text")
    assert_close(found, causal_losses(model, tokenizer, [["The boat I saw"]]))


@pytest.mark.parametrize("family", ["RoBERTa", "DistilBERT"])
def test_pseudo_log_likelihood(family, device):
    model, tokenizer = encoder(family, "AutoModelForMaskedLM")
    lists = [LISTS[0], ["a<mask>", "<mask>b", "a<mask>"]]
    expected = []
    for text in sum(lists, []):
        ids = torch.tensor([tokenizer(text).input_ids])
        expected.append(0)
        for position in range(1, ids.shape[1] - 1):
            masked = ids.clone()
            masked[0, position] = tokenizer.mask_token_id
            expected[-1] += model(masked).logits[0, position].log_softmax(0)[ids[0, position]]
    assert_close(scored("mlm:model", lists).column("MLM0.text"), expected)


@pytest.mark.parametrize("has_head", [False, True])
def test_embeddings_give_source_similarity_and_mbr(has_head, device):
    model, tokenizer = encoder()
    dense = torch.nn.Linear(16, 5)
    if has_head:
        for name, config in (
            ("1", {"pooling_mode_cls_token": True}),
            ("2", {"activation_function": "x.Tanh"}),
        ):
            Path("model", name).mkdir()
            write(f"model/{name}/config.json", json.dumps(config))
        save_file(
            {f"linear.{k}": v for k, v in dense.state_dict().items()}, "model/2/model.safetensors"
        )
        modules = [{"path": "1", "type": "x.Pooling"}, {"path": "2", "type": "x.Dense"}]
        write("model/modules.json", json.dumps(modules))

    def cosine(*texts):
        states = [model(torch.tensor([tokenizer(text).input_ids]))[0][0] for text in texts]
        vectors = [dense(s[0]).tanh() if has_head else s.mean(0) for s in states]
        return torch.cosine_similarity(*vectors, dim=0).item()

    table = scored("embed:model")
    assert_close(table.column("Embedding0.source"), [cosine(*pair) for pair in PAIRS])
    means = [np.mean([cosine(text, other) for other in texts]) for texts in LISTS for text in texts]
    assert_close(table.column("Embedding0.mbr"), means)
    for scores in ([0, -99, -99], [-99, -99, 0]):  # the cache must not confuse them
        table = scored("mbr:embed:model", scores=[scores] * 2, mbr_temperature=1)
        assert_close(table.column("MBR0.mbr")[table.first_choices()], [1, 1])


def test_a_regression_model_estimates_quality(device):
    model, tokenizer = encoder(
        loader="AutoModelForSequenceClassification", num_labels=1, type_vocab_size=2
    )
    expected = [model(**tokenizer([s], [t], return_tensors="pt")).logits.item() for s, t in PAIRS]
    assert_close(scored("qe:model").column("QE0.score"), expected)
    with pytest.raises(InputError, match="qe:model needs the source text"):
        score(LISTS, "qe:model")


@pytest.mark.parametrize(
    "name, message", [("qe", "regression head"), ("mlm", "language-model head")]
)
def test_an_encoder_without_that_head_is_refused(name, message):
    encoder()
    with pytest.raises(InputError, match=f"{name}:model: has no weights for .*{message}"):
        scored(f"{name}:model")


def test_a_text_that_is_too_long_is_refused():
    encoder(max_position_embeddings=20)
    with pytest.raises(InputError, match=":1: longer than the 18 tokens that embed:model reads"):
        scored("embed:model")


def test_a_large_model_keeps_its_own_precision_on_a_gpu(monkeypatch):
    assert precision_for(torch.device("cuda"), 7e9) == "auto"
    assert (
        precision_for(torch.device("cuda"), 1e8)
        == precision_for(torch.device("cpu"), 7e9)
        != "auto"
    )
    model, tokenizer = build("Llama")
    expected = causal_losses(model, tokenizer, LISTS)
    model.bfloat16().save_pretrained("model")
    monkeypatch.setattr("lm.hf.loading.precision_for", lambda *_: "auto")
    scorer = HuggingFaceScorer("model", bfloat16=True)
    assert scorer.score(read_nbest(LISTS))["text"] == pytest.approx(expected, rel=0.01)
    assert {parameter.dtype for parameter in scorer._model._model.parameters()} == {torch.bfloat16}


def test_the_sources_keys_and_values_count_towards_a_batchs_memory(monkeypatch):
    build("T5")
    monkeypatch.setattr("lm.hf.model.BATCH_BYTES", {"cpu": 40_000, "cuda": 40_000})
    table = read_nbest([["a", "b"]] * 6, source=["c" * 200, *"defgh"])
    scorer = HuggingFaceScorer("model")
    scorer.score(table)
    assert len(scorer._model._split_batch(scorer._make_batch(table, np.arange(12)))) >= 6
