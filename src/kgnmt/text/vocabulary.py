"""Learning a tokeniser's vocabulary from its text and, for some systems, from its graph too."""

import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from kgnmt.settings import Size
from kgnmt.text.side import ENTITY_SEPARATOR, Side, mention_as_word, without_entity
from kgnmt.text.words import SPACE
from rescoring.text.tokens import Tokens

MIN_WORD_COUNT = 2  # rarer words are <unk>, so that training shows what to do with one


def learn_vocabulary(
    tokeniser: Side, text: Tokens, size: Size, extra_words: Iterable[str] = ()
) -> Side:
    """Learn the units of a tokeniser.

    Args:
        tokeniser: A tokeniser that has its settings, but no vocabulary yet.
        text: The text to learn from.
        size: The limits on the numbers of words and of pieces.
        extra_words: Words that have an embedding. A word vocabulary takes them too, while there
            is room.

    Returns:
        A copy of the tokeniser with its vocabulary and, if it uses BPE, its BPE model.
    """
    granularity = tokeniser.spelling.granularity
    if granularity == "word":
        return tokeniser.with_vocabulary(_word_units(tokeniser, text, size.words, extra_words))
    if granularity == "character":
        return tokeniser.with_vocabulary(_character_units(tokeniser, text, whole_word_limit=0))
    piece_limit = size.pieces or 0
    if granularity == "hybrid":
        return tokeniser.with_vocabulary(_character_units(tokeniser, text, piece_limit))

    words = tokeniser.words(text)
    tokeniser = replace(tokeniser, bpe=_learn_bpe(_count_words(words), piece_limit))
    processor = tokeniser.sentencepiece
    # Piece 0 is SentencePiece's own <unk>.
    units = [processor.id_to_piece(piece_id) for piece_id in range(1, len(processor))]
    if granularity == "entity" and tokeniser.graph:
        units += _entity_units(tokeniser, words, size.words)
    return tokeniser.with_vocabulary(units)


def _word_units(tokeniser: Side, text: Tokens, limit: int, extra_words: Iterable[str]) -> list[str]:
    counts = _count_words(tokeniser.words_with_entities(text))
    # A linked word also counts for the plain word, which is its fallback.
    for word, count in list(counts.items()):
        if ENTITY_SEPARATOR in word:
            counts[without_entity(word)] += count
    words = dict.fromkeys([*_most_frequent(counts, limit), *extra_words])
    return [SPACE + word for word in words][:limit]


def _character_units(tokeniser: Side, text: Tokens, whole_word_limit: int) -> list[str]:
    """The most frequent whole words, up to the limit, and then every character."""
    counts = _count_words(tokeniser.words_with_entities(text))
    whole_words = [SPACE + word for word in _most_frequent(counts, whole_word_limit)]
    characters = {character for word in counts for character in tokeniser.split_word(word)}
    return whole_words + sorted(characters)


def _entity_units(tokeniser: Side, words: Tokens, limit: int) -> list[str]:
    """The most frequent entity mentions, each as one unit."""
    counts = Counter(
        mention_as_word(words, mention)
        for mentions in tokeniser.linker.find_mentions(words)
        for mention in mentions
    )
    return [SPACE + name for name, _ in counts.most_common(limit)]


def _count_words(text: Tokens) -> Counter[str]:
    counts = zip(text.words, text.word_counts().tolist(), strict=True)
    return Counter({word: count for word, count in counts if count})


def _most_frequent(counts: Counter[str], limit: int) -> list[str]:
    return [word for word, count in counts.most_common(limit) if count >= MIN_WORD_COUNT]


def _learn_bpe(counts: Counter[str], pieces: int) -> bytes:
    """Return a serialised SentencePiece model of about this many pieces."""
    from sentencepiece import SentencePieceTrainer

    character_count = len(set("".join(counts)))
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(word for word, count in counts.items() for _ in range(count)),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(pieces, character_count + 10),  # each character needs a piece
        hard_vocab_limit=False,
        character_coverage=1,
        normalization_rule_name="identity",
        split_by_unicode_script=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()
