"""Measure a rule that is given as a few examples, and sharpened by verdicts."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tactful import labelled, policies
from tactful.errors import TactfulError
from tactful.moderation.rules import examples
from tactful.moderation.rules.examples import Resemblance, Usual
from tactful.moderation.rules.readings import ScoredText, TextModel
from tactful.prior import background
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.local import local_players

EXAMPLES, VERDICTS, AT_ONCE = 8, 40, 8
GOOD = 5000  # comments of each site
SHARE = 0.03  # of the comments that follow, break the rule

Rates = tuple[float, float]  # the shares of the violations and of the good comments that it hits


def play(
    violations: Sequence[ScoredText],
    good: Sequence[ScoredText],
    ordinary: Sequence[ScoredText],
    seed: int,
) -> list[Rates]:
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
    judged: dict[bool, list[ScoredText]] = {True: [], False: []}

    def learned(seen: Sequence[ScoredText]) -> Resemblance:
        usual = Usual(seen[: -examples.TRAFFIC - 1 : -1], lambda: ordinary)
        return examples.learn([*like, *judged[True]], judged[False], usual)

    def rates(rule: Resemblance) -> Rates:
        return float(np.mean(rule.holds_for(unseen))), float(np.mean(rule.holds_for(unseen_good)))

    rule = learned(traffic)
    found = [rates(learned([])), rates(rule)]
    count, breaking = 0, list(later)
    while count < VERDICTS and coming and breaking:
        breaks = rng.random() < SHARE
        traffic.append(comment := (breaking if breaks else coming).pop())
        if rule.holds(comment):
            judged[breaks].append(comment)
            count += 1
            rule = rule if count % AT_ONCE else learned(traffic)
    return [*found, rates(rule)]


def run(file: Path, sites: Sequence[Path], seeds: range) -> None:
    with local_players(Settings()) as players:
        policy = policies.on_encoder(players.policy)
        if not (policy and policy.scorer):
            raise TactfulError("this benchmark needs a model that has scores")
        model = TextModel(policy, policy.scorer)

        def read(texts: Sequence[str]) -> list[ScoredText]:
            return list(map(model.of_context, texts, players.contexts(texts)))

        def with_label(path: Path, toxic: bool) -> list[str]:
            data = labelled.read(path)
            pairs = zip(data.texts, data.toxic, strict=True)
            return list(dict.fromkeys(text for text, label in pairs if label == toxic))

        if len(violations := read(with_label(file, True))) < EXAMPLES + 2:
            raise TactfulError(f"{file} needs {EXAMPLES + 2} comments that break the rule")
        ordinary = read(background.assorted())
        stages = "no traffic", "with traffic", f"after {VERDICTS} verdicts"
        markdown.header(
            "site", *(f"{s}: {side}" for s in stages for side in ("caught", "good hit"))
        )
        for site in sites:
            texts = with_label(site, False)
            good = read(random.Random(0).sample(texts, min(GOOD, len(texts))))
            rates = np.mean([play(violations, good, ordinary, seed) for seed in seeds], 0)
            markdown.row(site.stem, *(f"{rate:.1%}" for rate in rates.flat))
