"""Finding a user's own wiki.py, lm.py or the like, which Python imports in place of our package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

PACKAGES = ("rescoring", "wiki", "lm", "tuning", "kgnmt")


def shadowing_message() -> str:
    """Names each file that hides one of our packages, without running it. Empty if none does."""
    messages = []
    for name in PACKAGES:
        spec = find_spec(name)
        if spec is None or spec.origin is None:
            continue
        folder = os.path.dirname(spec.origin)
        is_package = spec.submodule_search_locations is not None
        if not (is_package and os.path.exists(os.path.join(folder, "py.typed"))):
            path = folder if is_package else spec.origin
            messages.append(f"{path}: hides wikirescore's package {name!r}; rename it")
    return "\n".join(messages)


@contextmanager
def explained(message: str, *kinds: type[Exception]) -> Iterator[None]:
    """Raise ImportError with the message in place of these kinds of error."""
    try:
        yield
    except kinds:
        raise ImportError(message) from None
