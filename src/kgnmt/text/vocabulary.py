"""Learning a side's units from its text and, where a system says so, from its graph too."""

import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from kgnmt.settings import Size
from kgnmt.text.side import LINK, Side
from kgnmt.text.words import SPACE
from rescoring.text.tokens import Tokens

LEAST_USES = 2  # rarer words are <unk>, so that training shows what to do with one


def learn_units(side: Side, text: Tokens, size: Size, extra_words: Iterable[str] = ()) -> Side:
    """A word model takes `extra_words` too, while there is room: those that have a vector."""
    granularity, marked = side.spelling.granularity, side.marked(text)
    words = _counts(marked)
    if granularity == "word":
        for word, count in list(words.items()):
            if LINK in word:
                words[word.partition(LINK)[0]] += count
        chosen = dict.fromkeys([*_most_used(words, size.words), *extra_words])
        return side.with_units([SPACE + word for word in chosen][: size.words])
    if granularity in ("character", "hybrid"):
        whole = _most_used(words, size.pieces or 0) if granularity == "hybrid" else []
        letters = {letter for word in words for letter in side.split(word)}
        return side.with_units([SPACE + word for word in whole] + sorted(letters))
    side = replace(side, bpe=_learn_bpe(_counts(side.words(text)), size.pieces or 0))
    units = [side.splitter.id_to_piece(number) for number in range(1, len(side.splitter))]
    if granularity == "entity" and side.graph:
        mentions = (m for found in side.linker.mentions(side.words(text)) for m in found)
        plain = side.words(text)
        names = Counter(SPACE.join(plain.words[i] for i in plain.ids[a:b]) for a, b, _ in mentions)
        units += [SPACE + name for name, _ in names.most_common(size.words)]
    return side.with_units(units)


def _counts(text: Tokens) -> Counter[str]:
    counted = zip(text.words, text.word_counts().tolist(), strict=True)
    return Counter({word: count for word, count in counted if count})


def _most_used(counts: Counter[str], limit: int) -> list[str]:
    return [word for word, count in counts.most_common(limit) if count >= LEAST_USES]


def _learn_bpe(counts: Counter[str], pieces: int) -> bytes:
    from sentencepiece import SentencePieceTrainer

    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(word for word, count in counts.items() for _ in range(count)),
        model_writer=model,
        model_type="bpe",
        vocab_size=max(pieces, len(set("".join(counts))) + 10),  # each letter needs a piece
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
