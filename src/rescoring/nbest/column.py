"""The names of the columns that scorers add."""

from typing import NamedTuple


class Column(NamedTuple):
    """One `output` of one `scorer`. In lists and weights it is written as in `LSTM0.word`."""

    scorer: str
    output: str

    @classmethod
    def named(cls, name: str) -> "Column":
        """Return the column with this `name`. One with no dot, such as `LM0`, has no output."""
        scorer, _, output = name.partition(".")
        return cls(scorer, output)

    @property
    def name(self) -> str:
        """The name that lists and weights files give it."""
        return f"{self.scorer}.{self.output}" if self.output else self.scorer
