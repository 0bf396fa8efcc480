"""What Wikipedia says of the changed sentences: category labels and nearest articles."""

from collections.abc import Iterable
from pathlib import Path
from string import punctuation

from lm.model import MODEL, ModelSettings
from rescoring.storage.folders import StoredFolder, kind_of
from rescoring.text.normalisation import TextHandling, plain
from rescoring.text.tokens import Tokens
from wiki.index import Index
from wiki.settings import Retrieval
from wikirescore.report.outcomes import Outcome

ARTICLES = 3


def model_folders(outcomes: list[Outcome]) -> list[StoredFolder]:
    """The systems' LSTM models."""
    paths = (path for outcome in outcomes for path in outcome.models.values())
    return [StoredFolder(path, MODEL) for path in paths if kind_of(path) == MODEL.name]


def topic_index(folders: Iterable[StoredFolder]) -> Index | None:
    """The index that one of the models takes its topics from."""
    for folder in folders:
        if reference := folder.settings(ModelSettings).index:
            return Index(Path(folder.path.resolve(), reference.path).resolve())
    return None


def nearest_articles(index: Index | None, sentences: Tokens, tokenised: bool) -> list[list[str]]:
    """Each sentence's titles, or none if there is no topic space."""
    if not (index and (space := index.default_space) and len(sentences)):
        return [[] for _ in range(len(sentences))]
    retriever = index.retriever(Retrieval(rank=space, vectors=space, articles=ARTICLES), "cpu")
    nearest = retriever.nearest(TextHandling(index.language).apply(sentences, tokenised))
    return [retriever.titles(rows) for rows in nearest.articles]


def category_labels(
    words: list[str], folders: list[StoredFolder], index: Index | None
) -> dict[str, str]:
    """A model's own labels if one has any, and otherwise the index's."""
    from lm.factors.lexicon import Lexicon

    forms = [plain(word).strip(punctuation) for word in words]
    labelled = (f for f in folders if "category" in f.settings(ModelSettings).architecture.factors)
    folder = next(labelled, None)
    table = Lexicon.load(folder).word_labels if folder else index and index.word_labels(forms)
    found = table.lookup(forms) if table and forms else []
    return {word: label for word, label in zip(words, found, strict=False) if label}
