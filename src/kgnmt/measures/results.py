"""The results of comparing systems on one test set, and the papers' tables of them.

The fields' names are keys in the JSON output.
"""

import msgspec

from kgnmt.measures.entities import GROUP_TITLES
from rescoring.text.result_tables import ResultTable

# The number of sentences in a subset, the baseline's BLEU on them, and the system's.
SubsetBleu = tuple[int, float, float]


class NmtSystemScores(msgspec.Struct, frozen=True):
    """One system's scores on one test set.

    Attributes:
        system: The system's name.
        baseline: The name of the system that it is tested against, which may be itself.
        bleu: Its BLEU.
        gain: Its BLEU minus the baseline's.
        p: The p-value of that difference, by the paired bootstrap.
        meteor: Its METEOR, from exact and stem matches.
        chrf3: Its chrF3.
        unknown: How many <unk> it generated.
        entities: How many of the references' entities it has, for each `EntityGroup`.
        corrected: For the sentences where it has an entity that the baseline misses: their
            number, the baseline's BLEU and its own.
        uncorrected: The same for the other sentences where the baseline misses an entity.
    """

    system: str
    baseline: str
    bleu: float
    gain: float
    p: float
    meteor: float
    chrf3: float
    unknown: int
    entities: list[int]
    corrected: SubsetBleu
    uncorrected: SubsetBleu


class TestSetResult(msgspec.Struct, frozen=True):
    """Every system's scores on one test set.

    Attributes:
        name: The test set's name.
        signature: BLEU's signature.
        entities: How many entities the references have, for each `EntityGroup`.
        rows: The scores of each system.
    """

    name: str
    signature: str
    entities: list[int]
    rows: list[NmtSystemScores]

    def result_tables(self) -> list[ResultTable]:
        """Return the tables of quality, of entities and, where there is one, of corrections."""
        tables = [self._quality_table(), self._entity_table()]
        compared = [scores for scores in self.rows if scores.baseline != scores.system]
        if compared:
            tables.append(self._correction_table(compared))
        return tables

    def _quality_table(self) -> ResultTable:
        rows = []
        for scores in self.rows:
            cells = [scores.system, f"{scores.bleu:.2f}"]
            if scores.baseline == scores.system:
                cells += ["", "", ""]
            else:
                cells += [scores.baseline, f"{scores.gain:+.2f}", f"{scores.p:.3f}"]
            cells += [f"{scores.meteor:.2f}", f"{scores.chrf3:.2f}", str(scores.unknown)]
            rows.append(cells)
        title = f"Translation quality on {self.name}"
        header = ["system", "BLEU", "against", "gain", "p", "METEOR", "chrF3", "unknown"]
        note = (
            f"BLEU: {self.signature}; p by the paired bootstrap. "
            "METEOR: exact and stem matches only."
        )
        return ResultTable(title, header, rows, note)

    def _entity_table(self) -> ResultTable:
        rows = [["in the references", *map(str, self.entities)]]
        for scores in self.rows:
            rows.append([scores.system, *map(str, scores.entities)])
        title = f"Entities translated on {self.name}, by where they occur"
        return ResultTable(title, ["system", *GROUP_TITLES], rows)

    def _correction_table(self, compared: list[NmtSystemScores]) -> ResultTable:
        rows = []
        for scores in compared:
            cells = [scores.system]
            for sentence_count, baseline_bleu, bleu in (scores.corrected, scores.uncorrected):
                cells += [str(sentence_count), f"{baseline_bleu:.2f}", f"{bleu:.2f}"]
            rows.append(cells)
        title = f"BLEU on {self.name}, where the baseline misses an entity"
        header = ["system", "mended", "before", "after", "not mended", "before", "after"]
        return ResultTable(title, header, rows)
