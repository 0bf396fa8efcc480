"""What users write with transformers: padded batches, sorted by length, and one loaded model."""

import numpy as np
import torch
import transformers

from rescoring.runtime.threads import thread_count
from rescoring.text.normalisation import detokenised
from rescoring.text.tokens import Tokens


class Plain:
    def __init__(self, name):
        torch.set_num_threads(thread_count())
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.model = getattr(transformers, self.auto_class).from_pretrained(name).eval()

    @staticmethod
    def detokenised(texts, language="en"):
        return detokenised(Tokens.from_lines(texts), language)

    def encode(self, *texts, **options):
        return self.tokenizer(*texts, padding=True, return_tensors="pt", **options)

    @torch.inference_mode()
    def score(self, texts, sources=None, batch_size=16):
        order = np.argsort([len(text) for text in texts], stable=True)
        parts = []
        for start in range(0, len(order), batch_size):
            rows = order[start : start + batch_size]
            parts.append(
                self.batch([texts[r] for r in rows], sources and [sources[r] for r in rows])
            )
        return torch.cat(parts).numpy()[np.argsort(order)]


def summed_log_probs(logits, labels, mask):
    return (logits.log_softmax(-1).gather(-1, labels[..., None])[..., 0] * mask).sum(-1)


class PlainCausal(Plain):
    auto_class = "AutoModelForCausalLM"

    def batch(self, texts, sources):
        end = self.tokenizer.eos_token
        inputs = self.encode([end + text + end for text in texts])
        logits = self.model(inputs.input_ids[:, :-1], use_cache=False).logits
        return summed_log_probs(logits, inputs.input_ids[:, 1:], inputs.attention_mask[:, 1:])


class PlainInverse(Plain):
    auto_class = "AutoModelForSeq2SeqLM"

    def batch(self, texts, sources):
        labels = self.encode(text_target=sources)
        start = self.model.prepare_decoder_input_ids_from_labels(labels.input_ids)
        logits = self.model(**self.encode(texts), decoder_input_ids=start, use_cache=False).logits
        return summed_log_probs(logits, labels.input_ids, labels.attention_mask)


class PlainMasked(Plain):
    auto_class = "AutoModelForMaskedLM"

    def batch(self, texts, sources):
        return torch.stack([self.one(text) for text in texts])

    def one(self, text):
        ids = self.encode([text]).input_ids[0]
        positions = torch.arange(1, len(ids) - 1)
        copies = ids.repeat(len(positions), 1)
        copies[positions - 1, positions] = self.tokenizer.mask_token_id
        logits = self.model(copies).logits[positions - 1, positions]
        return summed_log_probs(logits, ids[positions], 1)


class PlainEmbedding(Plain):
    auto_class = "AutoModel"

    def batch(self, texts, sources):
        inputs = self.encode(texts)
        sums = (self.model(**inputs)[0] * inputs.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(sums)


class PlainQuality(Plain):
    auto_class = "AutoModelForSequenceClassification"

    def batch(self, texts, sources):
        return self.model(**self.encode(sources, texts)).logits[:, 0]
