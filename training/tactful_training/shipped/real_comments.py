"""Hold the public comments, with targets by our policy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.policy import Array
from tactful.encoder.frozen import Encoder
from tactful.encoder.windowing import Splitter
from tactful_training.shipped import gram_fitting, labels, mixtures, relabelling
from tactful_training.shipped.mixtures import Mixture
from tactful_training.shipped.rows import Row, checksum, is_held_out
from tactful_training.shipped.sources import GROUPS


@dataclass(frozen=True)
class RealComments:
    labelled: Sequence[Row]  # these have our own label
    others: Sequence[Row]  # these have a predicted one
    harm: Array  # each other row's logit by its runs of tokens

    def mixed(self, mixture: Mixture, seed: int) -> list[Row]:
        drawn = mixtures.draw_public(self.others, self.harm, mixture.public, seed)
        return mixtures.mix([self.others[i] for i in drawn], self.labelled, mixture, seed)

    def held_out(self) -> list[Row]:
        """Return the rows that we labelled, and that are never trained on."""
        return [row for row in self.labelled if is_held_out(row.text)]


def by_policy(rows: Sequence[Row], split: Splitter, teacher: Encoder, share: float) -> RealComments:
    """Return the rows that we labelled, and a share of each source's quota of the others."""
    sums = _gram_sums(rows, split)
    harm = sums[:, gram_fitting.OUTPUTS.index("harm")] + gram_fitting.BIAS
    by_key = labels.read()
    ours = [by_key.get(labels.key_of(row.text)) for row in rows]
    labelled = [i for i, targets in enumerate(ours) if targets]
    rest = [i for i, targets in enumerate(ours) if not targets]
    drawn = mixtures.draw_public([rows[i] for i in rest], harm[rest], share, seed=0)
    others = [rest[i] for i in drawn]
    places = labelled + others
    taken = [rows[i] for i in places]
    english = relabelling.english_logits(teacher, taken)
    made = relabelling.relabelled(taken, english, sums[places], [ours[i] for i in places])
    return RealComments(made[: len(labelled)], made[len(labelled) :], harm[others])


def _gram_sums(rows: Sequence[Row], split: Splitter) -> Array:
    X = gram_fitting.features([split.whole(split.words(row.text)) for row in rows])
    Y = np.array([[row.targets.get(name, np.nan) for name in gram_fitting.OUTPUTS] for row in rows])
    groups = np.array([GROUPS.get(row.source, 0) for row in rows])
    return gram_fitting.out_of_fold(X, Y, groups, np.array([checksum(row.text) for row in rows]))
