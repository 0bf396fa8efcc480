"""hf: scores against transformers' own loss, on tiny random models of each family."""

import hashlib
import json
import random
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lm.hf import cache, walk
from lm.hf.batch import padded_batches
from lm.hf.languages import find_tag
from lm.hf.scorer import HuggingFaceScorer
from rescoring.runtime.devices import has_bfloat16, torch_device
from rescoring.storage.folders import digest
from tests.helpers import table_of, table_of_texts, write
from tests.test_lm import tiny_models as tiny
from tests.test_lm.tiny_models import build
from wikirescore import InputError, Scoring, score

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
TEXTS = [[text for _, text in pairs] for pairs in LISTS]
DISTINCT = 4
SOURCES = ["Le bateau n'est pas rouge.", "Ici."]

# What comes before and after a document, where that is not <s> and </s>.
BOUNDARIES = {
    "Qwen chat": ("<|endoftext|>", "<|endoftext|>"),
    "Qwen3.5": ("<|endoftext|>", "<|endoftext|>"),
    "SmolLM chat": ("<|endoftext|>", "<|endoftext|>"),
    "Llama chat": ("<s>", "<|end_of_text|>"),
    "GLM": ("[gMASK] <sop>", "</s>"),
    "XGLM": ("</s>", "</s>"),
    "OPT": ("</s>", "</s>"),
}
# French and English, to each multilingual family.
TAGS = {
    "mBART cc25": ("fr_XX", "en_XX"),
    "mBART-50": ("fr_XX", "en_XX"),
    "M2M100": ("fr", "en"),
    "NLLB": ("fra_Latn", "eng_Latn"),
    "NLLB-MoE": ("fra_Latn", "eng_Latn"),
}
MAY_NOT_SHARE = {"Mamba", "RWKV", "RecurrentGemma", "Qwen3.5", "NLLB-MoE"}


@torch.no_grad()
def causal_losses(model, tokenizer, texts=TEXTS, boundaries=("<s>", "</s>")):
    before, after = (tokenizer.convert_tokens_to_ids(part.split()) for part in boundaries)
    scores = []
    for text in sum(texts, []):
        ids = torch.tensor([before + tokenizer(text, add_special_tokens=False).input_ids + after])
        loss = model(input_ids=ids, labels=ids, use_cache=False).loss
        scores.append(-loss.item() * (ids.shape[1] - 1))
    return scores


@torch.no_grad()
def translation_losses(model, tokenizer, sources=SOURCES, texts=TEXTS):
    scores = []
    for source, hypotheses in zip(sources, texts, strict=True):
        for text in hypotheses:
            pair = tokenizer(source, text_target=text, return_tensors="pt")
            loss = model(input_ids=pair.input_ids, labels=pair.labels).loss
            scores.append(-loss.item() * pair.labels.shape[1])
    return scores


def with_sources(sources=SOURCES, lines=LINES):
    return table_of(lines, source=write("source", sources))


def scores_of(table=None, model="hf:model", **settings):
    scoring = Scoring(cache=False, **settings)
    return score(table or with_sources(), model, scoring=scoring).column("HF0.text")


def assert_close(scores, expected):
    np.testing.assert_allclose(scores, expected, atol=1e-3, rtol=0)


@pytest.fixture
def walked(monkeypatch):
    """The number of hypotheses in each batch that has gone down a prefix tree."""
    sizes = []
    score_tree = walk.score_tree

    def counted(model, batch, advance):
        if len(batch.hypotheses.ids) > 20:  # not the probe
            sizes.append(len(batch))
        return score_tree(model, batch, advance)

    monkeypatch.setattr(walk, "score_tree", counted)
    monkeypatch.setattr("lm.hf.tree_mask.MAX_NODES", 0)
    return sizes


@pytest.mark.parametrize("family", tiny.CAUSAL)
def test_a_causal_model_gives_its_own_loss(family, device, walked, monkeypatch):
    model, tokenizer = build(family)
    boundaries = BOUNDARIES.get(family, ("<s>", "</s>"))
    expected = causal_losses(model, tokenizer, boundaries=boundaries)
    assert_close(scores_of(), expected)
    assert family in MAY_NOT_SHARE or DISTINCT in walked

    monkeypatch.setattr("lm.hf.tree_mask.MAX_NODES", 1024)
    walked.clear()
    assert_close(scores_of(), expected)
    assert family not in ("GPT-2", "Llama") or DISTINCT not in walked  # but in one pass


@pytest.mark.parametrize("family", tiny.TRANSLATING)
def test_a_translation_model_gives_its_own_loss(family, device, walked):
    model, tokenizer = build(family)
    if family in TAGS:
        tokenizer.src_lang, tokenizer.tgt_lang = TAGS[family]
    scores = scores_of(language="en", source_language="fr")
    assert_close(scores, translation_losses(model, tokenizer))
    assert family in MAY_NOT_SHARE or DISTINCT in walked


@torch.no_grad()
def test_fsmt_reads_hypotheses_in_its_target_vocabulary():
    model, tokenizer = build("FSMT")
    target = json.loads(Path("target.json").read_text())
    labels = torch.tensor([[target["a"], target["b</w>"], target[".</w>"], target["</s>"]]])
    source = tokenizer("Ici.", return_tensors="pt").input_ids
    loss = model(source, decoder_input_ids=labels.roll(1), labels=labels).loss
    assert_close(scores_of(with_sources(["Ici."], ["0 ||| ab. ||| F= 0"])), [-4 * loss.item()])


def test_a_translation_ends_even_if_its_tokeniser_writes_no_end():
    model, _ = build("T5Gemma", tiny.letters())
    ended = [[f"{text}</s>" for text in texts] for texts in TEXTS]
    expected = translation_losses(model, tiny.letters(), [SOURCES[0], "</s>"], ended)
    assert_close(scores_of(with_sources([SOURCES[0], ""])), expected)


def test_a_prompt_comes_first():
    model, tokenizer = build("T5")
    expected = translation_losses(model, tokenizer, [f"To English, {text}" for text in SOURCES])
    assert_close(scores_of(prompt="To English, "), expected)
    assert_close(scores_of(model="hf:model#To English, ", prompt="other"), expected)
    with pytest.raises(InputError, match="give --source"):
        scores_of(table_of(LINES))

    model, tokenizer = build("GPT-2", folder="causal")
    prompted = [[f"News, {text}" for text in texts] for texts in TEXTS]
    assert_close(scores_of(model="hf:causal#News, "), causal_losses(model, tokenizer, prompted))


@pytest.mark.parametrize("family", ["Llama", "RWKV", "BART", "NLLB-MoE"])
def test_shards_and_batches_change_no_score(family, monkeypatch):
    model, tokenizer = build(family)
    choose = random.Random(0)
    words = ["a", "ab", "b", "c"]
    texts = [
        [" ".join(choose.choices(words, k=choose.randrange(12))) for _ in range(count)]
        for count in (6, 0, 1, 9)
    ]
    sources = ["a b", "b", "", "c c c c c c"]
    lines = [f"{n} ||| {text} ||| F= 0" for n, each in enumerate(texts) for text in each]
    table = with_sources(sources, lines)
    if family in TAGS:
        tokenizer.src_lang, tokenizer.tgt_lang = TAGS[family]
    if family in tiny.CAUSAL:
        expected = causal_losses(model, tokenizer, texts)
    else:
        expected = translation_losses(model, tokenizer, sources, texts)

    scorer = HuggingFaceScorer("model", language="en", source_language="fr")
    assert_close(scorer.score(table)["text"], expected)
    monkeypatch.setattr("lm.hf.model.BATCH_BYTES", {"cpu": 15_000, "cuda": 15_000})
    monkeypatch.setattr("lm.hf.padded.BATCH_TOKENS", {"cpu": 25, "cuda": 25})
    scorer.expect(table)
    shards = [scorer.score(shard)["text"] for shard in table.shards(1)]
    assert_close(np.concatenate(shards), expected)


# Languages


@pytest.mark.parametrize(
    ("code", "tags", "expected"),
    [
        ("de", "eng_Latn deu_Latn", "deu_Latn"),
        ("deu_latn", "eng_Latn deu_Latn", "deu_Latn"),
        ("de_de", "eng_Latn deu_Latn", "deu_Latn"),
        ("deu_latn", "en_XX de_DE", "de_DE"),
        ("pt-br", "pl_PL pt_XX", "pt_XX"),
        ("deu", "de en", "de"),
        ("ar", "arb_Arab arz_Arab", "arb_Arab"),
        ("no", "nno_Latn nob_Latn", "nob_Latn"),
        ("nb", "nl no", "no"),
        ("zh-hant", "zho_Hans zho_Hant", "zho_Hant"),
        ("zh_hans", ">>cmn_Hans<< >>cmn_Hant<< >>yue<<", ">>cmn_Hans<<"),
        ("fr", ">>fr<< >>fr_BE<<", ">>fr<<"),
        ("de", "<2da> <2de>", "<2de>"),
        ("de", "__deu__ __eng__", "__deu__"),
    ],
)
def test_a_code_finds_its_tag(code, tags, expected):
    assert find_tag(code, tags.split(), "--lang", "m") == expected


@pytest.mark.parametrize(
    ("languages", "message"),
    [
        ({}, "give --source-lang and --lang, "),
        ({"language": "de"}, "give --source-lang, "),
        ({"source_language": "fr"}, "give --lang, "),
        ({"source_language": "fr", "language": "zh"}, "--lang zh could mean zho_hans or zho_hant"),
        ({"source_language": "fi", "language": "de"}, "no tag for --source-lang fi; .* fra_latn"),
        ({"source_language": "fr", "language": "de_cyrl"}, "no tag for --lang de_cyrl"),
    ],
)
def test_missing_or_unclear_languages_are_refused(languages, message):
    build("NLLB")
    with pytest.raises(InputError, match=message):
        scores_of(**languages)


def test_a_tokeniser_whose_tag_cannot_be_set_is_refused():
    build("BART", tiny.letters("eng_Latn $A </s>", tiny.NLLB_TAGS))
    with pytest.raises(InputError, match="tags every text as eng_Latn"):
        scores_of(language="de", source_language="fr")


def test_a_model_for_one_pair_needs_no_flags():
    model, tokenizer = build("mBART-50", tiny.mbart50(src_lang="fr_XX", tgt_lang="en_XX"))
    assert_close(scores_of(), translation_losses(model, tokenizer))
    with pytest.raises(InputError, match="give --source-lang"):
        scores_of(language="de")


@pytest.mark.parametrize("family", ["Marian", "T5"])
def test_a_source_opens_with_the_tag_of_the_target(family):
    tags = [">>deu<<", ">>eng<<"] if family == "Marian" else ["<2de>", "<2en>"]
    tokenizer = tiny.marian(tags) if family == "Marian" else tiny.letters("$A </s>", tags)
    model, _ = build(family, tokenizer)
    tagged = [f"{tags[1]} {source}" for source in SOURCES]
    expected = translation_losses(model, tokenizer, tagged)
    assert_close(scores_of(language="en"), expected)
    assert_close(scores_of(prompt=f"{tags[1]} ", language="en"), expected)
    assert_close(scores_of(with_sources(tagged)), expected)
    with pytest.raises(InputError, match="several languages; give --lang"):
        scores_of()


@pytest.mark.parametrize("source", ["L'eau est ici ?", "L&apos; eau est ici ?"])
def test_a_source_is_read_by_its_own_language(source):
    """French keeps the space before a question mark, and English does not."""
    model, tokenizer = build("Marian", tiny.marian(source_lang="fr", target_lang="en"))
    table = with_sources([source], ["0 ||| Is it here ? ||| F= 0"])
    french = translation_losses(model, tokenizer, ["L'eau est ici ?"], [["Is it here?"]])
    english = translation_losses(model, tokenizer, ["L'eau est ici?"], [["Is it here?"]])
    assert_close(scores_of(table), french)
    assert_close(scores_of(table, source_language="en"), english)

    build("Marian", folder="unknown")
    assert_close(scores_of(table, "hf:unknown", source_language="fra_latn"), french)


# Fingerprints


@pytest.mark.parametrize(
    ("family", "settings", "is_kept"),
    [
        ("GPT-2", {}, True),
        ("GPT-2", {"language": "de", "prompt": "a", "bfloat16": True}, True),
        ("GPT-2", {"source_language": "fr"}, True),
        ("OPT", {}, True),
        ("Gemma 2", {}, True),
        ("T5", {}, True),
        ("BART", {}, True),
        ("Marian", {}, True),
        ("XGLM", {}, False),
        ("Qwen chat", {}, False),
        ("Gemma 2", {"bfloat16": True}, False),
        ("T5", {"source_language": "fr"}, False),
    ],
)
def test_a_fingerprint_differs_from_the_first_releases_only_with_the_scores(
    family, settings, is_kept
):
    build(family)
    files = sorted(Path("model").iterdir())
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    parts = [checksums, settings.get("language", "en"), settings.get("prompt", "")]
    if "bfloat16" in settings:
        parts.append("bfloat16")
    assert (HuggingFaceScorer("model", **settings).fingerprint == digest(parts)) == is_kept


# Rounding


def test_bfloat16_rounds_only_where_the_hardware_has_it(device):
    build("BART")
    exact = scores_of()
    rounded = scores_of(bfloat16=True)
    np.testing.assert_allclose(rounded, exact, rtol=0.02)
    assert set(rounded != exact) == {has_bfloat16(torch_device("auto"))}


def test_bfloat16_keeps_a_soft_cap_in_its_place(monkeypatch):
    monkeypatch.setattr("rescoring.neural.packed_linear.has_bfloat16", lambda device: True)
    model, tokenizer = build("Gemma 2")
    model.get_output_embeddings().weight.data += 3 * torch.randn(16)  # as trained models' rows lean
    model.save_pretrained("model")
    np.testing.assert_allclose(scores_of(bfloat16=True), causal_losses(model, tokenizer), rtol=0.02)


# When transformers changes


def fail(*arguments, **keywords):
    raise AttributeError("renamed")


def forget_parents(layer, rows):
    layer._resize(len(rows), layer.get_seq_length())
    layer.values.zero_()


@pytest.mark.parametrize(
    "damage",
    [
        lambda patch: patch.setitem(sys.modules, "lm.hf.cache", None),
        lambda patch: patch.setattr(cache.InPlaceCacheLayer, "update", fail),
        lambda patch: patch.setattr(cache.InPlaceCacheLayer, "reorder_cache", forget_parents),
    ],
    ids=["import", "error", "wrong"],
)
def test_a_walk_that_fails_its_trial_is_not_used(damage, monkeypatch, walked):
    model, tokenizer = build("BART")
    damage(monkeypatch)
    assert_close(scores_of(), translation_losses(model, tokenizer))
    assert len(LINES) not in walked


def test_a_walk_goes_on_without_sharing_sources_if_only_that_fails(monkeypatch, walked):
    model, tokenizer = build("BART")
    monkeypatch.setattr(cache, "_attend_to_shared_sources", fail)
    assert_close(scores_of(), translation_losses(model, tokenizer))
    assert DISTINCT in walked


# Long runs


@pytest.mark.parametrize("family", ["GPT-2", "RWKV"])
def test_progress_advances_within_a_batch(family, monkeypatch):
    steps = []
    bar = SimpleNamespace(update=steps.append)
    monkeypatch.setattr("lm.hf.scorer.progress", lambda *arguments: nullcontext(bar))
    monkeypatch.setattr("lm.hf.padded.BATCH_TOKENS", {"cpu": 1, "cuda": 1})
    monkeypatch.setattr("lm.hf.tree_mask.MAX_NODES", 0)
    build(family)
    scores_of(table_of_texts(["a", "a b", "a b c"], ["b c d e"]))
    assert [step for step in steps if step] == [1, 1, 1, 1]


def test_the_whole_table_decides_the_device_and_how_sources_are_read(monkeypatch):
    sizes = []
    monkeypatch.setattr("rescoring.runtime.devices._repays_gpu", lambda size: sizes.append(size))
    model, tokenizer = build("T5")
    sources = ["Quoi ?", "Un, deux, trois."]  # alone, the first looks tokenised
    table = with_sources(sources)
    HuggingFaceScorer("model").score(table)
    whole = sizes[-1]

    scorer = HuggingFaceScorer("model")
    scorer.expect(table)
    scores = scorer.score(next(table.shards(1)))["text"]
    assert sizes[-1] == whole > 0
    assert_close(scores, translation_losses(model, tokenizer, sources)[:3])


@pytest.mark.parametrize("family", ["GPT-2", "Gemma 3", "BART"])
def test_text_that_is_too_long_is_refused_before_any_shard(family, monkeypatch):
    monkeypatch.setattr("lm.hf.scorer.SAMPLE_ROWS", 1)
    build(family)
    scorer = HuggingFaceScorer("model")
    with pytest.raises(InputError, match="list:6: longer than the 64 tokens"):
        scorer.expect(with_sources(lines=[*LINES, f"1 ||| {'a' * 64} ||| F= 0"]))
    if family == "BART":
        with pytest.raises(InputError, match="--source:2: longer than the 64 tokens"):
            scorer.expect(with_sources(["a", "a" * 63]))


def test_one_long_text_does_not_pad_the_short_ones():
    batches = padded_batches(np.array([3, 50, 4, 0, 5, 3]), 10)
    assert [rows.tolist() for rows in batches] == [[1], [4, 2], [0, 5, 3]]
