"""JoeyNMT's files for one of this project's Transformers: the same size, units and weights."""

import json

import numpy as np
import torch

from kgnmt.network.transformer import positions
from kgnmt.text.side import END, UNKNOWN
from rescoring.storage.files import read_lines
from rescoring.text.tokens import Tokens

FEED_FORWARD = {"0": "layer_norm", "1": "pwff_layer.0", "3": "pwff_layer.3"}


def write_units(side, text, path, limit=None):
    """Joey gets text that is already split, so it pays nothing for that."""
    lines = side.encode(Tokens.from_lines(read_lines(text)[:limit])).lines()
    path.write_text("".join(f"{line}\n" for line in lines))


def write_config(model, folder, name, batch_words, batch_sentences, tied):
    size, languages = model.settings.recipe.size, {}
    for key, side in (("src", model.source), ("trg", model.target)):
        (folder / f"{key}.vocab").write_text("".join(f"{u}\n" for u in side.spelling.units[2:]))
        languages[key] = {"lang": key, "level": "word", "lowercase": False, "normalize": False}
        languages[key] |= {"voc_file": str(folder / f"{key}.vocab"), "max_length": 200}

    def stack(layers):
        shape = {"num_layers": layers, "num_heads": size.heads, "hidden_size": size.width}
        embeddings = {"embedding_dim": size.width, "scale": True, "dropout": 0.1}
        rest = {"ff_size": size.feed_forward, "dropout": 0.1, "layer_norm": "pre"}
        return {"type": "transformer", "embeddings": embeddings, **shape, **rest}

    config = {
        "name": name,
        "model_dir": str(folder / name),
        "use_cuda": False,
        "data": {
            "dataset_type": "plain",
            "train": str(folder / "train"),
            "dev": str(folder / "dev"),
            **languages,
        },
        "training": {
            "optimizer": "adamw",
            "learning_rate": 0.001,
            "epochs": 1,
            "label_smoothing": 0.1,
            "batch_size": batch_words,
            "batch_type": "token",
            "normalization": "tokens",
            "scheduling": "exponential",
            "validation_freq": 10**9,
            "overwrite": True,
        },
        "testing": {
            "beam_size": 5,
            "beam_alpha": 1.0,
            "max_output_length": 100,
            "batch_size": batch_sentences,
            "batch_type": "sentence",
            "eval_metrics": ["bleu"],
        },
        "model": {
            "tied_softmax": tied,
            "encoder": stack(size.encoder_layers),
            "decoder": stack(size.decoder_layers),
        },
    }
    (folder / f"{name}.yaml").write_text(json.dumps(config))
    return folder / f"{name}.yaml"


def write_checkpoint(model, path):
    ours, theirs = model.network.state_dict(), {}

    def copy(own, other):
        theirs.update({f"{other}.{kind}": ours[f"{own}.{kind}"] for kind in ("weight", "bias")})

    def attention(own, other, norm):
        copy(f"{own}.norm", norm)
        copy(f"{own}.query", f"{other}.q_layer")
        copy(f"{own}.output", f"{other}.output_layer")
        for letter, weight in zip("kv", ours[f"{own}.key_value.weight"].chunk(2), strict=True):
            theirs[f"{other}.{letter}_layer.weight"] = weight
            theirs[f"{other}.{letter}_layer.bias"] = torch.zeros(len(weight))

    for key, table in (("src", ours["source.weight"]), ("trg", ours["target.weight"])):
        # Joey's first four are <unk>, <pad>, <s> and </s>.
        theirs[f"{key}_embed.lut.weight"] = table[np.r_[UNKNOWN, UNKNOWN, END, END, 2 : len(table)]]
    theirs["decoder.output_layer.weight"] = theirs["trg_embed.lut.weight"].clone()
    theirs["decoder.output_layer.weight"][2] = ours["target.weight"][UNKNOWN]
    for part in ("encoder", "decoder"):
        copy(f"{part}.norm", f"{part}.layer_norm")
        theirs[f"{part}.pe.pe"] = positions(0, 5000, table)[None]
        for number in range(len(getattr(model.network, part).layers)):
            own, other = f"{part}.stack.{number}", f"{part}.layers.{number}"
            for place, name in FEED_FORWARD.items():
                copy(f"{own}.feed_forward.{place}", f"{other}.feed_forward.{name}")
            if part == "encoder":
                attention(f"{own}.own", f"{other}.src_src_att", f"{other}.layer_norm")
            else:
                attention(f"{own}.own", f"{other}.trg_trg_att", f"{other}.x_layer_norm")
                attention(f"{own}.source", f"{other}.src_trg_att", f"{other}.dec_layer_norm")
    path.parent.mkdir(exist_ok=True)
    torch.save({"model_state": theirs}, path)
