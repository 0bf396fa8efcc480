"""A training text as word ids on disk, so that it need not fit in memory."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from lm.factors.tags import parse_user_tags, tag_sentences, word_of
from lm.settings import Factoring
from rescoring.arrays import Ints, blocks, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.runtime.progress import progress
from rescoring.storage.files import AnyPath, read_utf8_blocks
from rescoring.text.conventions import SAMPLE_TOKENS, Conventions, is_tokenised
from rescoring.text.normalisation import TextHandling
from rescoring.text.subwords import has_factors, merge_subwords
from rescoring.text.tokens import Numbering, Tokens
from wiki.index import Index

MAX_SENTENCE_WORDS = 100_000
MAX_VALIDATION_SENTENCES = 1500
RELABELLED_SENTENCES = 1 << 18
# Cased text has far more capitalised words than this; lower-cased text can hold a few slips.
MIN_CAPITALISED_FRACTION = 0.001


@dataclass(frozen=True)
class Corpus:
    """A tokenised training text.

    Attributes:
        tokens: Its non-empty sentences. The ids are memory-mapped, and the words may carry tags.
        counts: How often each of `tokens.words` occurs.
        text: The preprocessing that makes other text look like this one.
        fingerprint: A checksum of its words and sentence boundaries.
        has_user_tags: Whether it was written as word|TAG.
        selected: The sentences to learn from, if not all. The others are only counted.
    """

    tokens: Tokens
    counts: Ints
    text: TextHandling
    fingerprint: str
    has_user_tags: bool = False
    selected: Ints | None = None

    @classmethod
    def read(cls, source: AnyPath, factoring: Factoring, file: Path) -> "Corpus":
        """Read and preprocess a text.

        Args:
            source: A text file with one sentence per line, or an index, whose articles are read.
            factoring: The language, and whether to lower-case and to tag in context. Without a
                language, it is detected from the start of the text.
            file: Where to write the word ids. It must outlive the corpus.

        Returns:
            The corpus, with its ids mapped from `file`.
        """
        raw_blocks = _read_blocks(source)
        first_block = next(raw_blocks, Tokens.from_lines([]))
        language = factoring.language or Conventions.of(merge_subwords(first_block)).language
        handling = TextHandling(language, factoring.lowercase)
        has_user_tags = False

        def preprocessed() -> Iterator[Tokens]:
            nonlocal has_user_tags
            for block in chain([first_block], raw_blocks):
                has_user_tags |= has_factors(block)
                yield _preprocess(block, handling, factoring.tag_in_context)

        corpus = cls.from_blocks(preprocessed(), file, handling)
        if not len(corpus.tokens):
            raise InputError(f"{source}: holds no words; give text with one sentence per line")
        handling = _detect_case_and_clitics(handling, corpus.tokens, corpus.counts)
        return replace(corpus, text=handling, has_user_tags=has_user_tags)

    @classmethod
    def from_blocks(cls, parts: Iterable[Tokens], file: Path, text: TextHandling) -> "Corpus":
        """Write the ids of `parts`, which `text` has preprocessed, to `file`, and map them."""
        vocabulary = Numbering()
        block_lengths: list[Ints] = []
        checksum = hashlib.sha256()
        with file.open("wb") as ids_file, progress("reading text", None, " words") as bar:
            for sentences in parts:
                ids = vocabulary.ids(sentences.words)[sentences.ids]
                lengths = sentences.lengths[sentences.lengths > 0]
                block_lengths.append(lengths)
                ids_file.write(ids.tobytes())
                checksum.update(ids.tobytes() + lengths.tobytes())
                bar.update(len(ids))
        checksum.update("\n".join(vocabulary).encode())

        ids = np.empty(0, np.int32)
        if file.stat().st_size:
            ids = np.asarray(np.memmap(file, np.int32, "r+"))  # torch takes no read-only array
        tokens = Tokens(list(vocabulary), ids, offsets_from_lengths(np.concatenate(block_lengths)))
        return cls(tokens, tokens.word_counts(), text, checksum.hexdigest())

    @property
    def word_count(self) -> int:
        """The number of words in the sentences that are trained on, or held out for validation."""
        if self.selected is None:
            return len(self.tokens.ids)
        return int(self.tokens.lengths[self.selected].sum())

    def relabelled(self, relabel: Callable[[Tokens], Tokens]) -> "Corpus":
        """Return the corpus with other tokens, one for one. It overwrites this corpus's ids."""
        vocabulary = Numbering()
        for rows in blocks(len(self.tokens), RELABELLED_SENTENCES):
            sentences = self.tokens.take(rows)
            used, ids = np.unique(sentences.ids, return_inverse=True)
            words = [sentences.words[word] for word in used.tolist()]
            new = relabel(Tokens(words, ids.astype(np.int32), sentences.offsets))
            sentences.ids[:] = vocabulary.ids(new.words)[new.ids]
        tokens = replace(self.tokens, words=list(vocabulary))
        return replace(self, tokens=tokens, counts=tokens.word_counts())

    def lowered_if_in_capitals(self) -> "Corpus":
        """Return the corpus in lower case if it is in capitals, which no other text matches."""
        sample = self.sample(SAMPLE_TOKENS).rewritten(lambda token: [word_of(token)])
        if Conventions.of(sample).case != "upper":
            return self

        def lower(token: str) -> list[str]:
            word = word_of(token)
            return [word.lower() + token[len(word) :]]

        corpus = self.relabelled(lambda tokens: tokens.rewritten(lower))
        return replace(corpus, text=msgspec.structs.replace(self.text, lowercase=True))

    def sample(self, max_words: int) -> Tokens:
        """Return evenly spaced sentences that hold at most about `max_words` words together."""
        stride = -(-len(self.tokens.ids) // max_words)  # rounded up
        return self.tokens.take(np.arange(0, len(self.tokens), stride))

    def split(self) -> tuple[Ints, Ints]:
        """Return the sorted indices of the training sentences and of the validation sentences.

        Validation takes 2% but at most 1,500, and the same ones whatever the training seed.
        A corpus of one sentence uses it for both.
        """
        rows = np.arange(len(self.tokens)) if self.selected is None else self.selected
        shuffled = np.random.default_rng(0).permutation(rows)
        validation_size = min(MAX_VALIDATION_SENTENCES, max(1, len(shuffled) // 50))
        training = shuffled[validation_size:] if len(shuffled) > 1 else shuffled
        validation = shuffled[:validation_size]
        return np.sort(training), np.sort(validation)


def _read_blocks(source: AnyPath) -> Iterator[Tokens]:
    """Yield the sentences of a text file or of an index, a block at a time."""
    if Path(source).is_dir():
        yield from Index(source).sentences()
        return
    first_line = 1
    for block in read_utf8_blocks(source):
        tokens = Tokens.from_bytes(block)
        is_too_long = tokens.lengths > MAX_SENTENCE_WORDS
        if is_too_long.any():
            problem = f"more than {MAX_SENTENCE_WORDS:,} words; put each sentence on its own line"
            raise InputError.at(source, first_line + int(is_too_long.argmax()), problem)
        first_line += len(tokens)
        yield tokens


def _preprocess(block: Tokens, handling: TextHandling, tag_in_context: bool) -> Tokens:
    """Normalise a block. Text that is written as word|TAG keeps its tokenisation and its tags."""
    if has_factors(block):
        return parse_user_tags(block, handling)
    block = merge_subwords(block)
    block = handling.apply(block, is_tokenised(block))
    if tag_in_context:
        return tag_sentences(block, handling.language)
    return block


def _detect_case_and_clitics(handling: TextHandling, tokens: Tokens, counts: Ints) -> TextHandling:
    """Record whether the text is lower-cased, and whether it writes "do n't" or "don 't"."""
    words = [word_of(token) for token in tokens.words]
    capitalised = int(counts[[word != word.lower() for word in words]].sum())
    penn_clitics = int(counts[[word == "n't" for word in words]].sum())
    moses_clitics = int(counts[[word == "'t" for word in words]].sum())
    return msgspec.structs.replace(
        handling,
        lowercase=capitalised < MIN_CAPITALISED_FRACTION * len(tokens.ids),
        penn=penn_clitics > moses_clitics,
    )
