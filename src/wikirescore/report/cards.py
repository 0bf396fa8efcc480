"""The data behind the page's cards of changed sentences. `report.js` reads these field names."""

import msgspec

from rescoring.nbest.table import SentenceId
from wikirescore.report.differences import DiffSegment


class SentenceContext(msgspec.Struct):
    """What all systems' cards of one sentence have in common.

    Attributes:
        id: The sentence's id in its n-best list.
        list_name: The name of that list, or empty if the report has only one.
        source: The source sentence, or empty if it is not known.
        references: The sentence's reference from each set.
        articles: The titles of the nearest Wikipedia articles.
    """

    id: SentenceId
    list_name: str
    source: str
    references: list[str]
    articles: list[str]


class ChangeCard(msgspec.Struct):
    """One system's change to one sentence.

    Attributes:
        sentence: The sentence's position in the lists, taken end to end.
        rank: The winner's rank in the decoder's list, from 1.
        gain: The improvement in the sentence-level score, for sorting. Higher is always better.
        verdict: The same change in words, with the metric's own sign.
        parts: The decoder's translation and the winner, in aligned segments.
        supporting, opposing: The features that did most for the change, and against it.
        phrases: What an index has of the words that changed.
        entities: The articles that only the winner names.
        articles: Those that have the winner's new words, or None to show the sentence's nearest.
    """

    sentence: int
    rank: int
    gain: float
    verdict: str
    parts: list[DiffSegment]
    supporting: str
    opposing: str
    phrases: str = ""
    entities: list[str] = []
    articles: list[str] | None = None


class SystemCards(msgspec.Struct):
    """One system's cards.

    Attributes:
        cards: The changes that the page shows.
        total: The number of sentences that the system changed, which can be larger.
        note: Text that says which run the cards are from, and which changes were left out.
    """

    cards: list[ChangeCard]
    total: int
    note: str


class CardData(msgspec.Struct):
    """Everything that the page's cards show.

    Attributes:
        systems: Each system's cards, by its name.
        sentences: The context of every sentence that has a card, by its position.
        labels: Pairs of a word and its category label.
    """

    systems: dict[str, SystemCards]
    sentences: dict[int, SentenceContext]
    labels: list[tuple[str, str]]
