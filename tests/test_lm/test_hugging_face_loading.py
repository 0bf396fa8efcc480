"""Which checkpoints hf: opens, and what it says of the others."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.helpers import write
from tests.test_lm.test_hugging_face import LINES, assert_close, causal_losses, scores_of
from tests.test_lm.tiny_models import build
from wikirescore import InputError


def save_as_bin(contents):
    Path("model/model.safetensors").unlink()
    torch.save(contents, "model/pytorch_model.bin")


def edit_config(**settings):
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize(
    ("family", "loader", "reason"),
    [
        ("RoBERTa", "AutoModelForMaskedLM", "is a masked language model"),
        ("DistilBERT", "AutoModel", "is a masked language model or an encoder"),
        ("XLNet", "AutoModelForCausalLM", "sees the words that it would predict"),
        ("ViT", "AutoModel", "does not predict text from text"),
        ("Llama", "AutoModel", "has no weights for lm_head.weight"),
        ("GPT-2", "AutoModelForSequenceClassification", "has no language-model head"),
        ("T5", "AutoModelForTextEncoding", "has no language-model head"),
    ],
)
def test_a_model_that_cannot_score_text_is_refused(family, loader, reason, command):
    build(family, loader=loader)
    status, output, messages = command("score", write("list", LINES), "--model", "hf:model")
    assert status == 2
    assert not output
    assert reason in messages


def test_a_head_that_is_tied_to_the_embeddings_need_not_be_stored():
    model, tokenizer = build("GPT-2")
    model.transformer.save_pretrained("model")
    assert_close(scores_of(), causal_losses(model, tokenizer))


@pytest.mark.parametrize("family", ["GPT-2", "T5", "Marian"])
def test_a_folder_without_its_tokeniser_is_refused(family):
    model, _ = build(family, folder="whole")
    model.save_pretrained("model")
    with pytest.raises(InputError, match="save the tokeniser's files beside"):
        scores_of()


@pytest.mark.parametrize("name", ["./absent", "model/model.safetensors"])
def test_a_path_must_be_a_folder(name):
    build("GPT-2")
    with pytest.raises(InputError, match="no such folder"):
        scores_of(model=f"hf:{name}")


def test_another_models_tokeniser_is_refused():
    build("Llama", vocab_size=20)
    with pytest.raises(InputError, match="but it has only 20"):
        scores_of()


@pytest.mark.parametrize(
    "damage",
    [
        lambda: Path("model/model.safetensors").unlink(),
        lambda: write("model/model.safetensors", "version https://git-lfs"),
        lambda: edit_config(intermediate_size=32),
        lambda: edit_config(num_hidden_layers=3),
    ],
    ids=["absent", "pointer", "other size", "fewer layers"],
)
def test_damaged_weights_are_refused(damage):
    build("Llama")
    damage()
    with pytest.raises(InputError, match="weights are complete|give a whole checkpoint"):
        scores_of()


def test_pytorch_model_bin_is_read():
    model, tokenizer = build("Llama")
    save_as_bin(model.state_dict())
    assert_close(scores_of(), causal_losses(model, tokenizer))


def test_no_service_is_asked_to_convert_a_model_of_the_hub(monkeypatch):
    model, tokenizer = build("Llama")
    save_as_bin(model.state_dict())
    # The files come from a cache, but the step that would ask the service believes itself online.
    commit = "0" * 40
    repository = Path("hub/models--someone--model")
    shutil.copytree("model", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    write(repository / "refs/main", commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    requests = []
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda name, **_: requests.append(name)
    )
    assert_close(scores_of(model="hf:someone/model"), causal_losses(model, tokenizer))
    assert not requests


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_pickle_runs_no_code():
    model, _ = build("Llama")
    save_as_bin({**model.state_dict(), "extra": Touch()})
    with pytest.raises(InputError, match="could run code"):
        scores_of()
    assert not Path("ran").exists()


def test_a_models_own_code_is_not_run():
    build("Llama")
    write("model/own.py", "open('ran', 'w')")
    edit_config(model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(InputError, match="needs code of its own"):
        scores_of()
    assert not Path("ran").exists()


def test_a_config_cannot_choose_an_attention_kernel():
    model, tokenizer = build("Llama")
    edit_config(attn_implementation="flash_attention_0")
    assert_close(scores_of(), causal_losses(model, tokenizer))
