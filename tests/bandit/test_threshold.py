"""Action, risk, propensity and statement agree on one threshold, under every policy."""

import numpy as np
import pytest

from tactful import policies
from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings
from tests.support import KIND, RUDE, case, control, decide, watch

MIDDLING = [
    f"What a {word} plan that is." for word in ("bad", "silly", "idiotic", "fine", "shitty")
]
TEXTS = KIND + RUDE + MIDDLING


@pytest.mark.parametrize("name", policies.NAMES)
def test_a_comment_is_published_under_the_threshold_unless_it_is_explored(
    name, small_encoder, tiny_gpt2, tiny
):
    models = {"encoder": small_encoder, "language_model": tiny_gpt2, "generating_model": tiny}
    paths = {setting: str(folder) for setting, folder in models.items()}
    settings = Settings(policy=name, backend="torch", threads=1, max_tokens=32, **paths)
    policy = policies.load(settings)
    snapshot, contexts, seen = policy.prior(), policy.read(TEXTS), set()
    for step, cost in enumerate([2, 2, 9, 0.25]):
        rewards, rngs = Rewards().at_cost(cost), np.random.default_rng(step).spawn(len(TEXTS))
        choices = snapshot.act(contexts, rngs, rewards)
        for choice in choices:
            under = choice.risk < rewards.threshold
            assert (choice.action == "publish") == (under != choice.explored)
            settled = overrule(choice, Controls(exploring=False)).choice
            assert (settled.action == "publish", settled.propensity) == (under, 1)
            assert not (choice.explored and choice.propensity == 1)
            seen.add(under)
        pairs = zip(choices, TEXTS, strict=True)
        snapshot, _ = snapshot.update(
            [Outcome(c.trace, c.action, rewards, text in RUDE) for c, text in pairs]
        )
    assert seen == {True, False}


def test_at_a_cost_of_9_no_risk_of_a_tenth_is_published(http):
    control(http, "nine", toxic_cost=9, exploring=False)
    made = decide(http, TEXTS, "nine")
    assert any(0.1 < d["risk"] < 0.23 for d in made)
    assert [d["action"] == "publish" for d in made] == [d["risk"] < 0.1 for d in made]


def test_a_statement_in_shadow_mode_says_when_the_model_would_explore(http):
    control(http, "dusk", shadow=True, exploration=10, risk_ceiling=1)
    watch(http, "dusk")
    made = decide(http, TEXTS, "dusk")
    against = [d["shadow_action"] == "publish" and d["risk"] > 1 / 3 for d in made]
    assert any(against)
    assert ["against its best guess" in case(http, d)["decision"]["why"] for d in made] == against
