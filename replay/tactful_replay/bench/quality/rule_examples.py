"""Measure a rule that is given as a few examples, and sharpened by verdicts."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tactful import labelled
from tactful.bandit.policy import Array
from tactful.errors import TactfulError
from tactful.moderation.rules import examples
from tactful.moderation.rules.examples import Resemblance
from tactful.policies.laplace import shipped_gist_reader
from tactful_replay.bench import markdown

EXAMPLES, VERDICTS, AT_ONCE = 8, 40, 8
GOOD = 5000  # comments of each site
SHARE = 0.03  # of the comments that follow, break the rule

Rates = tuple[float, float]  # the shares of the violations and of the good comments that it hits


def play(violations: Sequence[Array], good: Sequence[Array], seed: int) -> list[Rates]:
    """Return the rates on unseen comments: with no traffic, with some, and after the verdicts."""
    rng = random.Random(seed)
    violations, good = rng.sample(violations, len(violations)), rng.sample(good, len(good))
    like, later, unseen = (
        violations[:EXAMPLES],
        violations[EXAMPLES::2],
        violations[EXAMPLES + 1 :: 2],
    )
    fifth = len(good) // 5
    traffic, coming, unseen_good = (
        list(good[:fifth]),
        list(good[fifth : 3 * fifth]),
        good[3 * fifth :],
    )
    judged: dict[bool, list[Array]] = {True: [], False: []}

    def learned(seen: Sequence[Array]) -> Resemblance:
        examples_now = [*like, *judged[True]]
        return examples.learn(examples_now, judged[False], seen[::-1], shipped_gist_reader())

    def rates(rule: Resemblance) -> Rates:
        caught, hit = (rule.holds_for(np.array(each)).mean() for each in (unseen, unseen_good))
        return float(caught), float(hit)

    rule = learned(traffic)
    found = [rates(learned([])), rates(rule)]
    count, breaking = 0, list(later)
    while count < VERDICTS and coming and breaking:
        breaks = rng.random() < SHARE
        traffic.append(comment := (breaking if breaks else coming).pop())
        if rule.holds_for(comment[np.newaxis])[0]:
            judged[breaks].append(comment)
            count += 1
            rule = rule if count % AT_ONCE else learned(traffic)
    return [*found, rates(rule)]


def run(file: Path, sites: Sequence[Path], seeds: range) -> None:
    read = shipped_gist_reader().read
    violations = list(map(read, _with_label(file, True)))
    if len(violations) < EXAMPLES + 2:
        raise TactfulError(f"{file} needs {EXAMPLES + 2} comments that break the rule")
    stages = "no traffic", "with traffic", f"after {VERDICTS} verdicts"
    markdown.header("site", *(f"{s}: {side}" for s in stages for side in ("caught", "good hit")))
    for site in sites:
        texts = _with_label(site, False)
        good = list(map(read, random.Random(0).sample(texts, min(GOOD, len(texts)))))
        rates = np.mean([play(violations, good, seed) for seed in seeds], 0)
        markdown.row(site.stem, *(f"{rate:.1%}" for rate in rates.flat))


def _with_label(path: Path, toxic: bool) -> list[str]:
    data = labelled.read(path)
    pairs = zip(data.texts, data.toxic, strict=True)
    return list(dict.fromkeys(text for text, label in pairs if label == toxic))
