"""A few removals teach a house rule, and other labels do not."""

import itertools

import numpy as np
import pytest

from tactful import policies
from tactful.bandit import gists
from tactful.bandit.house import cases
from tactful.bandit.house.groups import Groups
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity, Simulation
from tactful.settings import Settings
from tactful.store.db import arrays
from tests.house_rules import BETTING, HEALTH, OTHER_HEALTH, OTHER_SPOILERS, SPOILERS, TRAFFIC
from tests.support import KIND, RUDE

POSTED, UNSEEN = TRAFFIC[:300], TRAFFIC[300:]


def after_removing(policy, texts, traffic=POSTED):
    site = Simulation(policy, SimulatedCommunity(controls=BEST_GUESS))
    site.decide([*traffic, *texts], policy.read([*traffic, *texts]))
    site.learn(dict.fromkeys(range(len(traffic), len(traffic) + len(texts)), True), "site")
    return site.snapshot


def choices(policy, snapshot, texts, seed=0):
    return snapshot.act(
        policy.read(texts), np.random.default_rng(seed).spawn(len(texts)), Rewards()
    )


def withheld(policy, snapshot, texts):
    return np.mean([each.risk >= 1 / 3 for each in choices(policy, snapshot, texts)])


def outcomes(policy, texts, toxic):
    made = choices(policy, policy.prior(), texts)
    return [Outcome(each.trace, each.action, Rewards(), toxic) for each in made]


@pytest.fixture(scope="module")
def no_spoilers(newest):
    return after_removing(newest, SPOILERS)


@pytest.mark.parametrize(
    ("removed", "others", "traffic"),
    [
        pytest.param(SPOILERS, OTHER_SPOILERS, POSTED, id="a word"),
        pytest.param(HEALTH, OTHER_HEALTH, POSTED, id="a subject"),
        pytest.param(SPOILERS + HEALTH, OTHER_SPOILERS + OTHER_HEALTH, POSTED, id="both"),
        pytest.param(SPOILERS, OTHER_SPOILERS, [], id="a word, with no traffic"),
        pytest.param(HEALTH, OTHER_HEALTH, [], id="a subject, with no traffic"),
    ],
)
def test_a_dozen_removals_teach_a_rule(newest, removed, others, traffic):
    prior, taught = newest.prior(), after_removing(newest, removed, traffic)
    assert (withheld(newest, prior, others), withheld(newest, taught, others)) == (0, 1)
    assert withheld(newest, taught, UNSEEN) <= 0.03  # of only 100; the benchmark measures this
    assert withheld(newest, taught, RUDE) == 1


@pytest.mark.parametrize("strays", [KIND[:1], KIND[:2], KIND, KIND[:1] * 12])
def test_stray_removals_and_copies_of_one_teach_no_rule(newest, strays):
    before = withheld(newest, newest.prior(), UNSEEN)
    assert withheld(newest, after_removing(newest, strays), UNSEEN) <= before + 0.01


def test_copies_make_no_key_word(newest):
    twice = ["Quillfeather lives at Marlborough Crescent"] * 5 + KIND[:2]
    factor = after_removing(newest, twice).house.factor
    assert factor.words.key_words.tolist() == []


def test_stray_removals_make_no_group(newest):
    strays = UNSEEN[:5]
    rows = np.array(list(map(newest.gist_reader.read, strays)))
    groups = Groups(after_removing(newest, strays).house.factor, rows)
    assert (groups.members, groups.like(rows[0]).tolist()) == ([], [])


def test_removals_in_english_do_not_turn_it_against_spanish(newest):
    kind = ["Lo siento mucho, te acompaño en el sentimiento.", "Gracias, ya funciona."]
    taught = after_removing(newest, RUDE + SPOILERS + HEALTH)
    assert max(each.risk for each in choices(newest, taught, kind)) < 0.15


def test_removals_in_spanish_teach_their_subject_and_not_their_language(newest):
    taught = after_removing(newest, BETTING)
    kind = ["Mi abuela hace la mejor tortilla del mundo", "¿A qué hora abre la biblioteca?"]
    assert withheld(newest, taught, ["Voy a apostar cien euros en el casino"]) == 1
    assert max(each.risk for each in choices(newest, taught, kind)) < 0.15


def test_no_group_mixes_two_rules(newest):
    texts = SPOILERS + HEALTH + BETTING + KIND[:2]
    kinds = np.repeat(range(4), [len(SPOILERS), len(HEALTH), len(BETTING), 2])
    rows = np.array(list(map(newest.gist_reader.read, texts)))
    groups = Groups(after_removing(newest, texts).house.factor, rows)
    assert {frozenset(kinds[group]) for group in groups.members} == {
        frozenset([n]) for n in range(3)
    }
    assert set(kinds[groups.like(newest.gist_reader.read(OTHER_HEALTH[0]))]) == {1}
    assert len(groups.like(newest.gist_reader.read(UNSEEN[0]))) == 0


def test_a_retraction_takes_out_a_removal_by_the_share_that_it_had(newest, no_spoilers):
    [removal] = outcomes(newest, HEALTH[:1], True)
    taught, [term] = no_spoilers.update([removal])
    undone, _ = taught.update([], [(removal, term)])
    assert taught.posterior.mean != pytest.approx(no_spoilers.posterior.mean, abs=1e-3)
    assert undone.posterior.mean == pytest.approx(no_spoilers.posterior.mean, abs=1e-4)


def test_a_rule_outlasts_5000_ordinary_labels_in_a_bounded_snapshot(newest, no_spoilers):
    snapshot, ordinary = no_spoilers, itertools.cycle(outcomes(newest, POSTED, False))
    for _ in range(10):
        snapshot, _ = snapshot.update(list(itertools.islice(ordinary, 500)))
    assert withheld(newest, snapshot, OTHER_SPOILERS) == 1
    snapshot, _ = snapshot.update(outcomes(newest, TRAFFIC, True))
    assert len(snapshot.house.cases) == cases.MOST_REMOVED + cases.NEWEST_OK + cases.LOOK_ALIKES
    assert len(arrays.pack_all(snapshot.compact())) < 2 * 10**6


def test_ok_labels_end_a_rule(newest, no_spoilers):
    allowed = outcomes(newest, [f"Spoiler: {text}" for text in POSTED[:60]], False)
    assert withheld(newest, no_spoilers.update(allowed)[0], OTHER_SPOILERS) == 0


def test_retracting_the_removals_ends_the_rule_before_any_rebuild(newest):
    removals = outcomes(newest, SPOILERS, True)
    taught, terms = newest.prior().update(removals + outcomes(newest, POSTED, False))
    undone, _ = taught.update([], list(zip(removals, terms, strict=False)))
    assert [withheld(newest, each, OTHER_SPOILERS) for each in (taught, undone)] == [1, 0]


@pytest.mark.parametrize("name", ["laplace", "igw"])
def test_a_stored_snapshot_acts_and_learns_as_the_original(name):
    policy = policies.load(Settings(policy=name, device="cpu"))
    taught, texts = after_removing(policy, SPOILERS), OTHER_SPOILERS + KIND
    stored = policy.restore(arrays.unpack_all(arrays.pack_all(taught.compact())))
    more = outcomes(policy, HEALTH, True)
    for one, other in (
        (taught, stored.for_acting()),
        (taught.update(more)[0], stored.update(more)[0]),
    ):
        made = choices(policy, other, texts)
        assert [c.risk for c in choices(policy, one, texts)] == pytest.approx(
            [c.risk for c in made]
        )
        assert one.risks(np.array([c.trace for c in made])) == pytest.approx([c.risk for c in made])
        assert made[0].risk > 1 / 3


def test_a_draw_can_publish_what_only_the_house_factor_doubts(newest):
    taught = after_removing(newest, SPOILERS[:4]).steered(2, 1)
    made = choices(newest, taught, OTHER_SPOILERS[:1] * 2000)
    chance = next(each.propensity for each in made if each.explored)
    assert np.mean([each.explored for each in made]) == pytest.approx(chance, abs=0.04)
    assert made[0].risk > 1 / 3


@pytest.mark.parametrize(
    "text",
    ["", "…", "ネタバレ注意", "यह कहानी है", "word " * 900, " ".join(TRAFFIC[:60])],
    ids=range(6),
)
def test_any_text_has_a_finite_gist_that_rules_read_alike(newest, text):
    [context] = newest.read([text])
    assert np.isfinite(context).all()
    assert gists.within(context[0]).tobytes() == newest.gist_reader.read(text).tobytes()


def test_words_are_found_in_scripts_without_spaces(newest):
    def words(text):
        return set(gists.words(newest.gist_reader.read(text)).tolist()) - {0}

    assert words("剧透") < words("小心剧透结局")
    assert len(words("यह कहानी है")) == 3
