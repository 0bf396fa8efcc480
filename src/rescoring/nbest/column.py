"""The names of the columns that scorers add."""

from typing import NamedTuple


class Column(NamedTuple):
    """One output of one scorer. In lists and weights it is written as in `LSTM0.word`."""

    scorer: str
    output: str

    @classmethod
    def named(cls, name: str) -> "Column":
        """The column with this name. A name with no dot, such as `LM0`, has an empty output."""
        scorer, _, output = name.partition(".")
        return cls(scorer, output)

    @property
    def name(self) -> str:
        """The name that lists and weights files give it."""
        return f"{self.scorer}.{self.output}" if self.output else self.scorer
