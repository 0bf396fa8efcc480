"""A training text as word numbers on disk, so that it need not fit in memory."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from lm.factors.tags import in_context, with_own_tags, word_of
from lm.settings import Factoring
from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.runtime.progress import progress
from rescoring.storage.files import AnyPath, read_utf8_blocks
from rescoring.text.conventions import Conventions, is_tokenised
from rescoring.text.normalisation import TextHandling
from rescoring.text.subwords import has_factors, merge_subwords
from rescoring.text.tokens import Numbering, Tokens
from wiki.index import Index

MAX_SENTENCE_WORDS = 100_000
# Cased text has far more capitalised words than this; lower-cased text can hold a few slips.
CASED_SHARE = 0.001


def _blocks(source: AnyPath) -> Iterator[Tokens]:
    if Path(source).is_dir():
        yield from Index(source).sentences()
        return
    line = 1
    for block in read_utf8_blocks(source):
        tokens = Tokens.from_bytes(block)
        for row in np.flatnonzero(tokens.lengths > MAX_SENTENCE_WORDS)[:1].tolist():
            problem = f"more than {MAX_SENTENCE_WORDS:,} words; put each sentence on its own line"
            raise InputError.at(source, line + row, problem)
        line += len(tokens)
        yield tokens


def _prepared(part: Tokens, text: TextHandling, tag: bool) -> Tokens:
    if has_factors(part):
        return with_own_tags(part, text)
    part = merge_subwords(part)
    part = text.apply(part, is_tokenised(part))
    return in_context(part, text.language) if tag else part


@dataclass(frozen=True)
class Corpus:
    tokens: Tokens  # its ids are mapped from a file, and its words may carry tags
    counts: Ints
    text: TextHandling  # makes other text look like this one
    fingerprint: str
    has_own_tags: bool

    @classmethod
    def read(cls, source: AnyPath, factoring: Factoring, file: Path) -> "Corpus":
        """Number the words of a text file or of an index's articles, into `file`."""
        text = TextHandling(factoring.language or "en", factoring.lowercase)
        numbering = Numbering()
        lengths: list[Ints] = []
        checksum = hashlib.sha256()
        has_own_tags = False
        with file.open("wb") as stored, progress("reading text", None, " words") as bar:
            for block in _blocks(source):
                if not (lengths or factoring.language):
                    language = Conventions.of(merge_subwords(block)).language
                    text = msgspec.structs.replace(text, language=language)
                has_own_tags |= has_factors(block)
                part = _prepared(block, text, factoring.tag_in_context)
                ids = numbering.ids(part.words)[part.ids]
                lengths.append(part.lengths[part.lengths > 0])
                stored.write(ids.tobytes())
                checksum.update(ids.tobytes() + lengths[-1].tobytes())
                bar.update(len(ids))
        if not file.stat().st_size:
            raise InputError(f"{source}: holds no words; give text with one sentence per line")
        checksum.update("\n".join(numbering).encode())
        ids = np.asarray(np.memmap(file, np.int32, "r+"))  # torch takes no read-only array
        tokens = Tokens(list(numbering), ids, offsets_from_lengths(np.concatenate(lengths)))
        words, counts = list(map(word_of, numbering)), tokens.word_counts()

        def uses(wanted: list[bool]) -> int:
            return int(counts[wanted].sum())

        text = msgspec.structs.replace(
            text,
            lowercase=uses([word != word.lower() for word in words]) < CASED_SHARE * len(ids),
            penn=uses([word == "n't" for word in words]) > uses([word == "'t" for word in words]),
        )
        return cls(tokens, counts, text, checksum.hexdigest(), has_own_tags)

    def sample(self, most_words: int) -> Tokens:
        step = -(-len(self.tokens.ids) // most_words)
        return self.tokens.take(np.arange(0, len(self.tokens), step))

    def split(self) -> tuple[Ints, Ints]:
        """Sentences to train on, and to validate on: 2% but at most 1,500, whatever the seed."""
        order = np.random.default_rng(0).permutation(len(self.tokens))
        held_out = min(1500, max(1, len(order) // 50))
        return np.sort(order[held_out:] if len(order) > 1 else order), np.sort(order[:held_out])
