"""These tests check how the `laplace` policy acts and learns, on two features."""

import numpy as np
import pytest

from tactful.bandit import draws
from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.policy import Outcome
from tactful.bandit.posterior import Posterior, sigmoid
from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid

POSTERIOR = Posterior(np.array([1.0, -1.0]), np.array([[4.0, 1.0], [1.0, 2.0]]))


def head(exploration, ceiling):
    return Laplace(POSTERIOR, LaplaceConfig(POSTERIOR, exploration, ceiling))


def act(snapshot, windows, n=1, rewards=Rewards()):  # noqa: B008
    return snapshot.act([np.array(windows)] * n, np.random.default_rng(0).spawn(n), rewards)


@pytest.mark.parametrize("x", [[0.2, 0.5], [0.5, 0.2]])
def test_the_propensity_is_that_of_the_optimistic_half_of_the_draws_around_the_risk(x):
    choices = act(head(0.5, 1), [x], n=20_000)
    weights = np.random.default_rng(1).multivariate_normal(
        POSTERIOR.mean, 0.25 * POSTERIOR.covariance, 400_000
    )
    shifts, risk = (weights - POSTERIOR.mean) @ x, choices[0].risk
    publish = np.mean(sigmoid(np.log(risk / (1 - risk)) + shifts[shifts < 0]) < 1 / 3)
    assert np.mean([c.action == "publish" for c in choices]) == pytest.approx(publish, abs=0.015)
    for action, propensity, explored in {(c.action, c.propensity, c.explored) for c in choices}:
        assert propensity == pytest.approx(
            publish if action == "publish" else 1 - publish, abs=0.005
        )
        assert explored == (action == "publish")


def test_exploration_shrinks_with_the_posterior_variance():
    surer = Posterior(POSTERIOR.mean, POSTERIOR.covariance / 4)
    even = [[0.4, 0.4]]  # Its risk is a half, whatever the variance.
    [early], [late] = act(head(0.25, 1), even), act(Laplace(surer, head(1, 1).config), even)
    assert 0.001 < early.propensity < 0.999
    assert late.propensity == pytest.approx(early.propensity)


def test_exploration_never_withholds():
    choices = act(head(1, 1), [[0.1, 1.4]], 500)
    assert {(c.action, c.propensity) for c in choices} == {("publish", 1.0)}


def test_risk_is_the_posterior_probability():
    weights = np.random.default_rng(1).multivariate_normal(
        POSTERIOR.mean, POSTERIOR.covariance, 200_000
    )
    [choice] = act(head(0.25, 1), [[1.0, -0.5]])
    assert choice.risk == pytest.approx(sigmoid(weights @ [1.0, -0.5]).mean(), abs=0.015)


def test_exploration_never_publishes_above_the_ceiling():
    assert any(c.action == "publish" for c in act(head(1, 1), [[1.0, -1.0]], 500))
    capped = act(head(1, 0.7), [[1.0, -1.0]], 500)
    assert {(c.action, c.propensity) for c in capped} == {("withhold", 1.0)}


def test_rewards_move_the_threshold():
    greedy = head(0, 1)
    assert act(greedy, [[0.0, 0.1]])[0].action == "withhold"
    assert act(greedy, [[0.0, 0.1]], rewards=Rewards(1, 0, 0.2))[0].action == "publish"


def test_the_riskiest_row_of_a_short_comment_acts_and_is_kept_for_training():
    [choice] = act(head(0, 1), [[-3.0, 0.0], [2.0, 0.0], [-1.0, 0.0]])
    assert (choice.action, choice.trace.tolist()) == ("withhold", [2, 0])


def test_the_worst_part_of_a_long_one_counts_by_the_last_weight():
    posterior = Posterior(np.array([1.0, 0.5]), np.zeros((2, 2)))
    whole, parts = [-2.0, 1.0], [[-5.0, 0.0], [4.0, 0.0], [-5.0, 0.0]]
    [choice] = act(Laplace(posterior, LaplaceConfig(posterior, 0, 1)), [whole, *parts])
    assert (choice.action, choice.trace.tolist()) == ("withhold", [-2, 6])
    assert choice.risk == pytest.approx(sigmoid(np.array(1.0)))


def test_the_reward_of_a_withheld_comment_teaches_nothing():
    outcome = Outcome(np.array([1.0, 0.0]), "withhold", Rewards(), None)
    snapshot, terms = head(0, 1).update([outcome])
    assert snapshot.posterior is POSTERIOR
    assert terms == [None]


def test_a_draw_depends_on_secret_community_text_and_day_only():
    same = ("secret", "forum", "text", 10)
    assert draws.generator(*same).random() == draws.generator(*same[:3], 80_000).random()
    for i, other in enumerate(["other", "game", "other text", 90_000]):
        changed = (*same[:i], other, *same[i + 1 :])
        assert draws.generator(*changed).random() != draws.generator(*same).random()


def test_rewards_reveal_only_what_the_action_could_earn():
    rewards = Rewards()
    assert [rewards.reveals("publish", r) for r in (1, -0.5)] == [False, True]
    assert rewards.reveals("withhold", 0.5) is None
    for action, reward in [("publish", 0.5), ("withhold", 1)]:
        with pytest.raises(Invalid, match="earns"):
            rewards.reveals(action, reward)


def test_a_label_comes_out_again():
    start, x = head(0.5, 1), np.array([0.2, 0.5])
    verdict = Outcome(x, "publish", Rewards(), True)
    same, [term] = start.update([verdict])
    assert POSTERIOR.mean @ x < same.posterior.mean @ x
    undone = same.update([], [(verdict, term)])[0].posterior
    np.testing.assert_allclose(undone.mean, POSTERIOR.mean, atol=1e-6)


def test_labels_on_withheld_comments_narrow_the_draw_unless_they_are_history():
    def chance(action, past=False):
        taught = [Outcome(np.zeros(2), action, Rewards(), True, past)] * 64
        [choice] = act(head(0.5, 1).update(taught)[0], [[0.2, 0.5]])
        return choice.propensity if choice.explored else 1 - choice.propensity

    assert chance("withhold") < chance("publish") / 2
    assert chance("withhold", past=True) == chance("publish")
