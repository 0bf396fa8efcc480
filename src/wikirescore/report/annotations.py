"""What Wikipedia says of the changed sentences: category labels and nearest articles."""

from collections.abc import Iterable
from pathlib import Path
from string import punctuation

from lm.model import MODEL, ModelSettings
from rescoring.storage.folders import StoredFolder, kind_of
from rescoring.text.normalisation import TextHandling, plain
from rescoring.text.tokens import Tokens
from wiki.index import INDEX, Index
from wiki.settings import Retrieval
from wikirescore.report.outcomes import Outcome

ARTICLES_PER_SENTENCE = 3


def model_folders(outcomes: list[Outcome]) -> list[StoredFolder]:
    """Return the folders of the LSTM models that the systems' outcomes name."""
    folders = []
    for outcome in outcomes:
        for path in outcome.models.values():
            if kind_of(path) == MODEL.name:
                folders.append(StoredFolder(path, MODEL))
    return folders


def topic_index(folders: Iterable[StoredFolder]) -> Index | None:
    """Return the index of the first of the models that takes topics from one, or None."""
    for folder in folders:
        if index_reference := folder.settings(ModelSettings).index:
            return Index(Path(folder.path.resolve(), index_reference.path).resolve())
    return None


def scoring_index(outcome: Outcome) -> Index | None:
    """Return the first index that is one of a system's scorers, or None."""
    paths = [path for path in outcome.models.values() if kind_of(path) == INDEX.name]
    return Index(paths[0]) if paths else None


def nearest_articles(index: Index | None, sentences: Tokens, tokenised: bool) -> list[list[str]]:
    """Return the titles of the index's articles that are nearest to each sentence.

    `tokenised` says whether the sentences are already tokenised. Without an index that has a
    topic space, every sentence's list is empty.
    """
    space = index.default_space if index else None
    if not (index and space and len(sentences)):
        return [[] for _ in range(len(sentences))]
    retrieval = Retrieval(rank=space, vectors=space, articles=ARTICLES_PER_SENTENCE)
    retriever = index.retriever(retrieval, "cpu")
    nearest = retriever.nearest(TextHandling(index.language).apply(sentences, tokenised))
    return [retriever.titles(rows) for rows in nearest.articles]


def category_labels(
    words: list[str], folders: list[StoredFolder], index: Index | None
) -> dict[str, str]:
    """Return the category label of each of the words that has one.

    The labels are those of the first model in `folders` that has a category factor, and otherwise
    the index's.
    """
    from lm.factors.lexicon import Lexicon

    forms = [plain(word).strip(punctuation) for word in words]
    if folder := _first_with_categories(folders):
        word_labels = Lexicon.load(folder).word_labels
    elif index:
        word_labels = index.word_labels(forms)
    else:
        return {}
    if not (word_labels and forms):
        return {}
    labels = word_labels.lookup(forms)
    return {word: label for word, label in zip(words, labels, strict=False) if label}


def _first_with_categories(folders: list[StoredFolder]) -> StoredFolder | None:
    for folder in folders:
        if "category" in folder.settings(ModelSettings).architecture.factors:
            return folder
    return None
