"""A training text as word ids on disk, so that it need not fit in memory."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from lm.factors.tags import parse_user_tags, tag_sentences, word_of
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
MAX_VALIDATION_SENTENCES = 1500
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
    """

    tokens: Tokens
    counts: Ints
    text: TextHandling
    fingerprint: str
    has_user_tags: bool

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
        handling = TextHandling(factoring.language or "en", factoring.lowercase)
        vocabulary = Numbering()
        block_lengths: list[Ints] = []
        checksum = hashlib.sha256()
        has_user_tags = False
        with file.open("wb") as ids_file, progress("reading text", None, " words") as bar:
            for block in _read_blocks(source):
                is_first_block = not block_lengths
                if is_first_block and not factoring.language:
                    language = Conventions.of(merge_subwords(block)).language
                    handling = msgspec.structs.replace(handling, language=language)
                has_user_tags |= has_factors(block)
                sentences = _preprocess(block, handling, factoring.tag_in_context)
                ids = vocabulary.ids(sentences.words)[sentences.ids]
                lengths = sentences.lengths[sentences.lengths > 0]
                block_lengths.append(lengths)
                ids_file.write(ids.tobytes())
                checksum.update(ids.tobytes() + lengths.tobytes())
                bar.update(len(ids))
        if not file.stat().st_size:
            raise InputError(f"{source}: holds no words; give text with one sentence per line")
        checksum.update("\n".join(vocabulary).encode())

        ids = np.asarray(np.memmap(file, np.int32, "r+"))  # torch takes no read-only array
        offsets = offsets_from_lengths(np.concatenate(block_lengths))
        tokens = Tokens(list(vocabulary), ids, offsets)
        counts = tokens.word_counts()
        return cls(
            tokens=tokens,
            counts=counts,
            text=_detect_case_and_clitics(handling, tokens, counts),
            fingerprint=checksum.hexdigest(),
            has_user_tags=has_user_tags,
        )

    def sample(self, max_words: int) -> Tokens:
        """Return evenly spaced sentences that hold at most about `max_words` words together."""
        stride = -(-len(self.tokens.ids) // max_words)  # rounded up
        return self.tokens.take(np.arange(0, len(self.tokens), stride))

    def split(self) -> tuple[Ints, Ints]:
        """Return the sorted indices of the training sentences and of the validation sentences.

        Validation takes 2% but at most 1,500, and the same ones whatever the training seed.
        A corpus of one sentence uses it for both.
        """
        shuffled = np.random.default_rng(0).permutation(len(self.tokens))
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
