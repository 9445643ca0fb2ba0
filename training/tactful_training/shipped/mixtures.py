"""Draw the rows of each stage of training, and those that are held out."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tactful.cleaning import Lexicon
from tactful_training.shipped import public, variations, written
from tactful_training.shipped.rows import Row, is_held_out, with_coarseness

MOST_HARMFUL = 0.45  # of a source's rows, where it has enough others
HELD_OUT = 300  # the most rows of each public source
VARIED = 0.15, 3, 8000  # These are the arguments of `draw` for the unlabelled texts.


class Data:
    """The public rows of one profile, and the written ones."""

    def __init__(self, folder: Path, profile: str, lexicon: Lexicon) -> None:
        self._public: list[tuple[list[Row], int]] = []
        self.held_out: list[Row] = []
        self._folder, self._profile = folder, profile
        for source in public.SOURCES:
            if count := getattr(source, profile):
                for rows in _by_source(public.read(folder, source, lexicon)):
                    self._public.append(([r for r in rows if not is_held_out(r.text)], count))
                    self.held_out += [row for row in rows if is_held_out(row.text)][:HELD_OUT]
        comments = written.comments()
        self._written = [row for row in comments if not is_held_out(row.text)]
        self.held_out += [row for row in comments if is_held_out(row.text)]

    def draw(self, public_share: float, repeats: float, generated: int, seed: int) -> list[Row]:
        """Return a share of each public source's quota, and `repeats` times the written rows."""
        rng = random.Random(seed)
        rows = [r for of, n in self._public for r in _sample(of, round(public_share * n), rng)]
        rows += written.generated(generated, rng)
        whole, part = divmod(round(repeats * len(self._written)), max(1, len(self._written)))
        rows += self._written * whole + rng.sample(self._written, part)
        if repeats:  # This is the stage that teaches what an everyday site is.
            rows = list(map(with_coarseness, rows))
        return variations.vary(rows, rng)

    def unlabelled(self, share: float, seed: int) -> list[str]:
        """Return a share of all the texts, long ones too, and of more that are varied, shuffled."""
        sources = (each for each in public.SOURCES if getattr(each, self._profile))
        every = dict.fromkeys(text for each in sources for text in public.texts(self._folder, each))
        texts = [text for text in every if not is_held_out(text)]
        texts += [row.text for row in self.draw(*VARIED, seed)]
        return random.Random(seed).sample(texts, round(share * len(texts)))


def _by_source(rows: Iterable[Row]) -> Iterable[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.source].append(row)
    return groups.values()


def _sample(rows: Sequence[Row], count: int, rng: random.Random) -> list[Row]:
    """Draw rows so that a source's few harmful ones are among them."""
    shuffled = rng.sample(rows, len(rows))
    harmful = [row for row in shuffled if row.targets.get("harm", 0) > 0.5]
    first = {row.text: row for row in harmful[: round(MOST_HARMFUL * count)]}
    return [*first.values(), *(row for row in shuffled if row.text not in first)][:count]
