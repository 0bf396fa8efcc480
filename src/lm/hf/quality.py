"""Regression models over a source and its translation, as quality estimators."""

import numpy as np

from lm.hf.encoder import EncoderScorer
from lm.hf.texts import distinct_rows, hypothesis_texts, source_texts
from rescoring.arrays import Floats, group_ids
from rescoring.formats.cells import feature_label
from rescoring.nbest.table import Table

MAX_LABELS = 16


class QualityScorer(EncoderScorer):
    """Scores each pair with a sequence-classification model. See `EncoderScorer`."""

    kind = "QE"
    prefix = "qe:"
    auto_class = "AutoModelForSequenceClassification"

    def expect(self, table: Table) -> None:
        """Refuse a list without sources before any long work."""
        source_texts(table, self.source_language, self.title)
        super().expect(table)

    def score(self, table: Table) -> dict[str, Floats]:
        """Return a regression model's `score`, or the log-probability of each of a few labels."""
        labels = list(self.checkpoint.config.id2label.values())
        if len(labels) > MAX_LABELS:
            raise self.checkpoint.error(f"has over {MAX_LABELS} labels; give a regression model")
        sources = source_texts(table, self.source_language, self.title)
        rows, places = distinct_rows(table)
        inputs = self.encode(
            table.path,
            table.hypotheses.line_numbers[rows],
            [sources[sentence] for sentence in group_ids(table.offsets)[rows]],
            hypothesis_texts(table, self.text_language, rows),
        )
        logits = self.run(inputs, lambda model, padded, _: model(**padded).logits)[places]
        if len(labels) == 1:
            return {"score": logits[:, 0]}
        if self.checkpoint.config.problem_type != "regression":
            logits = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return dict(zip(map(feature_label, labels), logits.T, strict=True))
