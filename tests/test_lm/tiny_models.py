"""Tiny random Hugging Face models of many families, each with a tokeniser of its family's kind."""

import copy
import json
import string
from pathlib import Path

import sentencepiece
import torch
import transformers
from tokenizers import Tokenizer, models, processors

from rescoring.runtime.threads import set_threads

PIECES = ["<s>", "<pad>", "</s>", "<unk>", "▁", *".,'?", *string.ascii_letters]
VOCABULARY = {piece: number for number, piece in enumerate(PIECES)}
UNIGRAMS = [(piece, -1.0) for piece in PIECES]
NLLB_TAGS = ["eng_Latn", "deu_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]

# Large weights make a score depend strongly on its context.
COMMON = {"vocab_size": 200, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
SMALL = {**COMMON, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
GPT = {**SMALL, "num_attention_heads": 2}
LLAMA = {**GPT, "intermediate_size": 16, "num_key_value_heads": 1, "head_dim": 8}
WINDOWED = {**LLAMA, "sliding_window": 6}
VISION = {"hidden_size": 16, "intermediate_size": 16}
T5 = {**COMMON, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2}
BART = {
    **COMMON,
    "d_model": 16,
    "init_std": 0.3,
    "max_position_embeddings": 64,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 16 for side in ("encoder", "decoder")},
}


def letters(template="$A", extra=(), **special):
    """A token for each character. `template` shows what it adds to a text."""
    vocabulary = {piece.replace("▁", " "): number for piece, number in VOCABULARY.items()}
    backend = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    backend.add_special_tokens(list(extra))
    added = [(token, backend.token_to_id(token)) for token in template.split() if token != "$A"]
    backend.post_processor = processors.TemplateProcessing(template, special_tokens=added)
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", **special}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)


def with_start():
    return letters("<s> $A")


def with_end():
    return letters("$A </s>")


def chat(**special):
    """ChatML's tokens, with the end of a turn as the end of the text."""
    tokens = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    return letters(extra=tokens, eos_token="<|im_end|>", **special)


def qwen():
    tokens = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    vocabulary = {piece.replace("▁", "Ġ"): number for piece, number in VOCABULARY.items()}
    return transformers.Qwen2Tokenizer(
        vocab=vocabulary, merges=[], eos_token="<|im_end|>", extra_special_tokens=tokens
    )


def nllb(**languages):
    return transformers.NllbTokenizer(
        vocab=dict(VOCABULARY), merges=[], extra_special_tokens=NLLB_TAGS, **languages
    )


def mbart50(**languages):
    return transformers.MBart50Tokenizer(vocab=UNIGRAMS, **languages)


def sentencepiece_files(tags=()):
    """A character model, and a vocabulary, in the current folder."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PIECES[5:]), model_prefix="pieces", model_type="char", minloglevel=2
    )
    vocabulary = {piece: number for number, piece in enumerate([*PIECES, *tags])}
    Path("vocabulary.json").write_text(json.dumps(vocabulary))
    return "pieces.model", "vocabulary.json"


def marian(tags=(), **languages):
    pieces, vocabulary = sentencepiece_files(tags)
    return transformers.MarianTokenizer(pieces, pieces, vocabulary, **languages)


def m2m100():
    pieces, vocabulary = sentencepiece_files()
    return transformers.M2M100Tokenizer(vocabulary, pieces)


def fsmt():
    """The same tokens have different numbers on the two sides."""
    pieces = [*PIECES[5:], *(f"{piece}</w>" for piece in PIECES[5:])]
    for name, order in (("source.json", pieces), ("target.json", pieces[::-1])):
        numbers = {piece: number for number, piece in enumerate(PIECES[:4] + order)}
        Path(name).write_text(json.dumps(numbers))
    Path("merges").write_text("")
    return transformers.FSMTTokenizer(["fr", "en"], "source.json", "target.json", "merges")


# Each has transformers' name for the family, its settings, and what makes its tokeniser.
CAUSAL = {
    "GPT-2": ("gpt2", {**GPT, "n_positions": 64}, letters),
    "Llama": ("llama", LLAMA, with_start),
    "Mistral": ("mistral", WINDOWED, with_start),
    "Mixtral": ("mixtral", {**LLAMA, "num_local_experts": 4}, with_start),
    "Qwen chat": ("qwen2", LLAMA, qwen),
    "SmolLM chat": ("llama", LLAMA, lambda: chat(bos_token="<|im_start|>")),
    "Llama chat": (
        "llama",
        LLAMA,
        lambda: letters("<s> $A", ["<|end_of_text|>", "<|eot_id|>"], eos_token="<|eot_id|>"),
    ),
    "GLM": ("glm", LLAMA, lambda: letters("[gMASK] <sop> $A", ["[gMASK]", "<sop>"])),
    "Gemma 2": ("gemma2", WINDOWED, with_start),
    "Gemma 3": (
        "gemma3",
        {
            "text_config": {**WINDOWED, "max_position_embeddings": 64},
            "vision_config": {**VISION, "num_hidden_layers": 1, "num_attention_heads": 2},
        },
        with_start,
    ),
    "Qwen3.5": (
        "qwen3_5",
        {
            "text_config": {
                **LLAMA,
                "layer_types": ["linear_attention", "full_attention"],
                **{f"linear_{part}_head_dim": 8 for part in ("key", "value")},
                **{f"linear_num_{part}_heads": 2 for part in ("key", "value")},
            },
            "vision_config": {**VISION, "depth": 1, "num_heads": 2, "out_hidden_size": 16},
        },
        qwen,
    ),
    "Mistral 3": (
        "mistral3",
        {
            "text_config": LLAMA,
            "vision_config": {**VISION, "num_hidden_layers": 1, "num_attention_heads": 2},
        },
        with_start,
    ),
    "XGLM": (
        "xglm",
        {**GPT, "ffn_dim": 16, "init_std": 0.3},
        lambda: transformers.XGLMTokenizer(vocab=UNIGRAMS),
    ),
    "OPT": (
        "opt",
        {**GPT, "ffn_dim": 16, "init_std": 0.3},
        lambda: letters("</s> $A", bos_token="</s>"),
    ),
    "BLOOM": ("bloom", GPT, letters),
    "Mamba": ("mamba", SMALL, letters),
    "RWKV": ("rwkv", SMALL, letters),
    "RecurrentGemma": (
        "recurrent_gemma",
        {**LLAMA, "num_hidden_layers": 3, "lru_width": 16, "attention_window_size": 6},
        with_start,
    ),
}
TRANSLATING = {
    "T5": ("t5", {**T5, "decoder_start_token_id": 1}, with_end),
    "T5Gemma": ("t5gemma", {"encoder": WINDOWED, "decoder": WINDOWED, **COMMON}, with_end),
    "Marian": ("marian", {**BART, "decoder_start_token_id": 1}, marian),
    "BART": ("bart", BART, lambda: letters("<s> $A </s>")),
    "mBART cc25": ("mbart", BART, lambda: transformers.MBartTokenizer(vocab=list(UNIGRAMS))),
    "mBART-50": ("mbart", {**BART, "decoder_start_token_id": 2}, mbart50),
    "M2M100": ("m2m_100", BART, m2m100),
    "NLLB": ("m2m_100", BART, nllb),
    "NLLB-MoE": (
        "nllb-moe",
        {**BART, "num_experts": 4, "encoder_sparse_step": 2, "decoder_sparse_step": 2},
        nllb,
    ),
}
OTHERS = {
    "FSMT": (
        "fsmt",
        {
            **{key: value for key, value in BART.items() if key != "vocab_size"},
            "src_vocab_size": 200,
            "tgt_vocab_size": 200,
        },
        fsmt,
    ),
    "RoBERTa": ("roberta", {**GPT, "intermediate_size": 16}, with_end),
    "DistilBERT": ("distilbert", {**GPT, "hidden_dim": 16}, with_end),
    "XLNet": ("xlnet", {**GPT, "d_model": 16, "n_head": 2, "d_inner": 16}, with_end),
    "ViT": ("vit", {**GPT, **VISION}, letters),
}


def build(family, tokenizer=None, loader=None, folder="model", **settings):
    """Saves a model and its tokeniser in `folder`, and returns them."""
    set_threads(1)  # they are too small for two to help
    torch.set_num_threads(1)
    model_type, defaults, make_tokenizer = (CAUSAL | TRANSLATING | OTHERS)[family]
    config = transformers.AutoConfig.for_model(model_type, **copy.deepcopy(defaults | settings))
    if loader is None and config.is_encoder_decoder:
        loader = "AutoModelForSeq2SeqLM"
    if loader is None and "vision_config" in defaults:
        loader = "AutoModelForImageTextToText"
    torch.manual_seed(0)
    model = getattr(transformers, loader or "AutoModelForCausalLM").from_config(config).eval()
    tokenizer = tokenizer or make_tokenizer()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
