import numpy as np
import pytest
import torch

from rescoring.devices import has_bfloat16, torch_device
from tests.helpers import table_of, write
from wikirescore import InputError, Scoring, score

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("device")

# Each hypothesis as the list has it, and as the model should read it.
LISTS = [
    [
        ("the boat is n't red .", "the boat isn't red."),
        ("the boat is blue , I think .", "the boat is blue, I think."),
        ("", ""),
    ],
    [
        ("the boat &apos;s here .", "the boat's here."),
        ("the boat &apos;s here .", "the boat's here."),
    ],
]
LINES = [f"{n} ||| {text} ||| F= 0" for n, pairs in enumerate(LISTS) for text, _ in pairs]
SOURCES = ["The boat is not red.", "Here."]


def load(loader, name):
    try:
        return transformers.AutoTokenizer.from_pretrained(name), loader.from_pretrained(name).eval()
    except OSError:
        pytest.skip(f"{name} cannot be downloaded here")


@torch.no_grad()
def test_a_causal_model_gives_its_own_loss():
    tokenizer, model = load(transformers.AutoModelForCausalLM, "distilbert/distilgpt2")
    expected, end = [], tokenizer.eos_token_id
    for _, text in LISTS[0] + LISTS[1]:
        ids = torch.tensor([[end, *tokenizer(text).input_ids, end]])
        expected.append(-model(ids, labels=ids).loss.item() * (ids.shape[1] - 1))
    found = score(table_of(LINES), "hf:distilbert/distilgpt2").column("HF0.text")
    np.testing.assert_allclose(found, expected, atol=1e-3)
    with pytest.raises(InputError, match="list:1: longer than the 1024 tokens"):
        score(table_of([f"0 ||| {'a ' * 1024} ||| F= 0"]), "hf:distilbert/distilgpt2")


@torch.no_grad()
def test_a_translation_model_gives_its_own_loss():
    tokenizer, model = load(transformers.AutoModelForSeq2SeqLM, "google-t5/t5-small")
    prompt, expected = "translate English to German: ", []
    for source, pairs in zip(SOURCES, LISTS, strict=True):
        for _, text in pairs:
            batch = tokenizer(prompt + source, text_target=text, return_tensors="pt")
            expected.append(-model(**batch).loss.item() * batch.labels.shape[1])
    table = score(
        table_of(LINES, source=write("source", SOURCES)),
        "hf:google-t5/t5-small",
        scoring=Scoring(prompt=prompt),
    )
    np.testing.assert_allclose(table.column("HF0.text"), expected, atol=1e-3)
    rounded = score(table, f"hf:google-t5/t5-small#{prompt}", scoring=Scoring(bfloat16=True))
    np.testing.assert_allclose(rounded.column("HF1.text"), expected, rtol=0.02)
    moved = rounded.column("HF1.text") != table.column("HF0.text")
    assert set(moved) == {has_bfloat16(torch_device("auto"))}  # emulating it would be slower
    with pytest.raises(InputError, match="give --source"):
        score(table_of(LINES), "hf:google-t5/t5-small")
