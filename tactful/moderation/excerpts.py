"""Tell whether a text was copied from some others, even if it was trimmed or reworded in part."""

from collections.abc import Iterable

import numpy as np

from tactful.bandit.policy import Array

RUN = 16  # Texts are compared by their runs of this many letters and digits.
LONG = 48  # So many shared runs are a sentence, which makes a copy of a text of any length.

# Odd weights make a hash of each run.
_WEIGHTS = np.random.default_rng(0).integers(2**63, size=RUN, dtype=np.uint64) | np.uint64(1)


class Originals:
    """Some texts whose copies are sought. Case, spacing and punctuation make no difference.

    >>> originals = Originals(["My neighbour Quillfeather owes me money, and a ladder.", "Hi!"])
    >>> originals.is_copy("neighbour quillfeather OWES me"), originals.is_copy("hi")
    (True, True)
    >>> originals.is_copy("My neighbour lent me a ladder.")
    False
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._short: set[str] = set()
        runs = [np.empty(0, np.uint64)]
        for letters in map(_letters, texts):
            if len(letters) < RUN:
                self._short.add(letters)
            else:
                runs.append(_runs(letters))
        self._runs = np.unique(np.concatenate(runs))

    def is_copy(self, text: str) -> bool:
        """Return whether half of a text, or a whole sentence of it, is in the originals."""
        letters = _letters(text)
        if len(letters) < RUN or not len(self._runs):
            return letters in self._short
        runs = _runs(letters)
        places = np.searchsorted(self._runs, runs).clip(max=len(self._runs) - 1)
        shared = np.count_nonzero(self._runs[places] == runs)
        return bool(shared >= min(LONG, len(runs) / 2))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold())) or text.strip()


def _runs(letters: str) -> Array:
    codes = np.frombuffer(letters.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    return np.correlate(codes, _WEIGHTS)
