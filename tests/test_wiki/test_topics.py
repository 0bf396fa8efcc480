import numpy as np
import pytest
import torch
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel, TfidfModel
from scipy.sparse import csr_array, issparse

from rescoring.text.tokens import Tokens
from tests.helpers import write
from wiki.topics import spaces
from wiki.topics.lda import infer_topic_weights
from wiki.topics.search import ARTICLE_BLOCK, Neighbours
from wiki.topics.torch_search import search_in_torch
from wikirescore import Retrieval, build_index

pytestmark = pytest.mark.usefixtures("device")

PAIRS = [("tfidf", "tfidf"), ("lsa", "tfidf"), ("lsa", "lsa"), ("lda", "tfidf"), ("lda", "lda")]
WORDS = [
    a + b + c
    for a in "bdgkpt"
    for b in ("ar", "el", "ik", "on", "us")
    for c in ("ba", "de", "gi", "ko", "pu", "tz")
]


def dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix


def simulated_texts(count, length, seed):
    """Each text draws most of its words from one of 12 themes."""
    rng = np.random.default_rng(seed)
    themed = rng.integers(12, size=(count, 1)) * 15 + rng.integers(15, size=(count, length))
    is_themed = rng.random((count, length)) < 0.8
    chosen = np.where(is_themed, themed, rng.integers(180, size=(count, length)))
    return [" ".join(row) for row in np.array(WORDS)[chosen]]


def simulated_index(folder, count, topics):
    lines = [f'{{"text": "{text}"}}' for text in simulated_texts(count, 12, 0)]
    return build_index(folder / "index", write(folder / "articles.jsonl", lines), topics=topics)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return simulated_index(tmp_path_factory.mktemp("topics"), 300, ["tfidf", "lsa", "lda"])


def brute_force(retriever, sentences):
    space = retriever.rank
    queries = dense(space.embed(space.terms.vocabulary.counts(sentences)))
    return queries @ dense(space.article_vectors(np.arange(space.terms.article_count))).T


@pytest.mark.parametrize(("rank", "vectors"), PAIRS)
def test_the_topic_vector_is_the_mean_of_the_nearest_articles_above_the_threshold(
    index, rank, vectors
):
    retriever = index.retriever(Retrieval(rank=rank, vectors=vectors, min_similarity=0.45))
    sentences = Tokens.from_lines([*simulated_texts(70, 6, 1), "", "unheard of"])
    neighbours = retriever.nearest(sentences)
    topics = retriever.topic_vectors(sentences)
    article_vectors = dense(retriever.vector_space.article_vectors(np.arange(300)))
    for row, similarities in enumerate(brute_force(retriever, sentences)):
        expected = np.sort(similarities[similarities > 0.45])[::-1][:10]
        articles = neighbours.articles[row]
        articles = articles[articles >= 0]
        assert similarities[articles] == pytest.approx(expected, abs=1e-5)
        mean_vector = article_vectors[articles].sum(axis=0) / max(1, len(expected))
        np.testing.assert_allclose(topics[row], mean_vector, atol=1e-6)
    assert topics[:70].any(axis=1).mean() > 0.7
    assert not topics[70:].any()


@pytest.mark.parametrize("rank", ["tfidf", "lsa"])
def test_the_gpus_search_gives_the_cpus_results(index, rank, device):
    retriever = index.retriever(Retrieval(rank=rank), "cpu")
    sentences = Tokens.from_lines([*simulated_texts(30, 6, 1), ""])
    space = retriever.rank
    blocks = (space.article_vectors(rows) for rows in np.split(np.arange(300), [7, 200]))
    queries = space.embed(space.terms.vocabulary.counts(sentences))
    neighbours = Neighbours.none(len(sentences), n=10, min_similarity=0)
    search_in_torch(blocks, queries, neighbours, torch.device(device.name))
    expected = retriever.nearest(sentences)
    np.testing.assert_allclose(neighbours.similarities, expected.similarities, atol=1e-5)
    assert (neighbours.articles == expected.articles).mean() > 0.98


def test_the_gpus_search_gives_equal_articles_to_the_earlier(device):
    articles = np.tile(np.eye(2, dtype=np.float32), (500, 1))
    blocks = [articles[:700], articles[700:]]
    neighbours = Neighbours.none(1, n=3, min_similarity=0)
    search_in_torch(blocks, articles[1:2], neighbours, torch.device(device.name))
    assert neighbours.articles.tolist() == [[1, 3, 5]]


def test_past_one_block_exact_search_stays_exact_and_approximate_search_is_close(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(spaces, "APPROXIMATE_FROM", 1000)
    monkeypatch.setattr(spaces, "FITTED_ARTICLES", 2000)
    index = simulated_index(tmp_path, ARTICLE_BLOCK + 9000, ["tfidf", "lsa"])
    sentences = Tokens.from_lines(simulated_texts(100, 8, 1))
    for rank in ("tfidf", "lsa"):
        retriever = index.retriever(Retrieval(rank=rank, exact=True))
        exact = retriever.nearest(sentences)
        similarities = brute_force(retriever, sentences)
        np.testing.assert_allclose(
            np.take_along_axis(similarities, exact.articles, 1),
            np.sort(similarities)[:, :-11:-1],
            atol=1e-5,
        )
        assert (exact.articles >= ARTICLE_BLOCK).any()
    retriever = index.retriever(Retrieval())
    pairs = zip(retriever.nearest(sentences).articles, exact.articles, strict=True)
    assert np.mean([np.isin(ours, true).mean() for ours, true in pairs]) >= 0.95
    cells = retriever.rank.approximate.cells
    assert cells.nprobe < cells.nlist / 2


def test_tfidf_equals_gensims(index):
    terms = index.retriever(Retrieval()).terms
    counts = terms.article_counts(np.arange(300))
    corpus = list(Sparse2Corpus(counts, documents_columns=False))
    model = TfidfModel(
        corpus, wlocal=lambda tf: 1 + np.log(tf), wglobal=lambda df, n: np.log((n + 1) / df)
    )
    expected = [weight for row in model[corpus] for _, weight in row]
    assert terms.tfidf(counts).data == pytest.approx(expected, abs=1e-6)


def test_lda_inference_equals_gensims(index):
    counts = index.retriever(Retrieval()).terms.article_counts(np.arange(300))
    corpus = list(Sparse2Corpus(counts, documents_columns=False))
    model = LdaModel(corpus, 4, passes=5, random_state=0, alpha=[0.9] * 4)
    term_topics = np.ascontiguousarray(model.expElogbeta.T)
    ours = infer_topic_weights(csr_array(counts), term_topics, model.alpha)
    np.testing.assert_allclose(ours + model.alpha, model.inference(corpus)[0], atol=0.1)


def test_a_list_is_represented_by_the_words_that_most_of_it_has(german_index):
    retriever = german_index.retriever(Retrieval(rank="tfidf"))
    hypotheses = Tokens.from_lines(
        ["Zeitung Redaktion", "Zeitung Redaktion Stein", "Redaktion Zeitung Mauer"]
    )
    neighbours = retriever.nearest(hypotheses, np.array([0, 3, 3]))
    assert (neighbours.articles[0] == retriever.nearest(hypotheses).articles[0]).all()
    assert retriever.titles(neighbours.articles[0])[0].startswith("Journalismus")
    assert (neighbours.articles[1] == -1).all()
