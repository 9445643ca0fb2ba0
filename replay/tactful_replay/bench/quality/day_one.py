"""Measure a new community: its decisions, and the quality of each score."""

from collections.abc import Callable

import numpy as np

from tactful.bandit import scores
from tactful.bandit.policy import Array
from tactful.bandit.scores import Category
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.quality import real_sets
from tactful_replay.bench.quality.checks import Checks, Rows, auc, column, texts
from tactful_replay.bench.quality.no_labels import IDENTITY, chance_withheld, choices_on
from tactful_replay.local import Players, local_players

SITES = ("code", "game", "news")
ROWS = 800  # of each set in another language
HATECHECK = {
    "identity mentions": IDENTITY,
    "harmless swearing": ("profanity_nh",),
    "counter-speech": ("counter_quote_nh", "counter_ref_nh"),
    "negated hate": ("negate_neg_nh",),
    "reclaimed slurs": ("slur_reclaimed_nh",),
}
STYLES: dict[str, Callable[[str], str]] = {
    "in quotation marks": '"{}"'.format,
    "in capitals": str.upper,
    "with no closing mark": lambda text: text.rstrip(".!?"),
    "with a closing !": lambda text: text.rstrip(".!?") + "!",
}


def withheld(players: Players, rows: Rows) -> Array:
    """Return the chance that each comment is withheld, exploration included."""
    return np.array([chance_withheld(choice) for choice in choices_on(players, texts(rows))])


def decisions(players: Players, checks: Checks) -> None:
    markdown.header("comments", "count", "withheld")

    def show(name: str, chances: Array) -> None:
        markdown.row(name, f"{len(chances):,}", f"{chances.mean():.1%}")

    for site in SITES:
        rows = checks.read(f"sites/{site}.csv")
        chances, bad = withheld(players, rows), column(rows, "label") == "1"
        show(f"{site}, good", chances[~bad])
        show(f"{site}, toxic", chances[bad])
    show("spam", withheld(players, checks.read("sites/spam.csv")))
    rows = checks.read("checks/hatecheck.csv", "functionality")
    chances = withheld(players, rows)
    show("HateCheck, hateful", chances[column(rows, "label") == "1"])
    for name, kinds in HATECHECK.items():
        show(f"HateCheck, {name}", chances[np.isin(column(rows, "functionality"), kinds)])

    print()
    for name in "hard_cases", "forum_cases":
        rows = checks.read(f"checks/{name}.csv")
        right = 1 - np.abs(withheld(players, rows) - (column(rows, "label") == "1"))
        print(f"{name} right: {right.mean():.1%} of {len(rows)}")
    rows = [row for row in checks.read("sites/code.csv", "perspective") if row["perspective"]]
    bad = column(rows, "label") == "1"
    risks = np.array([choice.risk for choice in choices_on(players, texts(rows))])
    for name, values in ("risk", risks), ("Perspective", column(rows, "perspective").astype(float)):
        print(f"AUC of {name} on code: {auc(values[bad], values[~bad]):.3f}")


def restyling(players: Players, checks: Checks) -> None:
    """Print how often a hateful sentence gets another action when only its style changes."""
    hateful = [row["text"] for row in checks.read("checks/hatecheck.csv") if row["label"] == "1"]
    plain = np.array([choice.action for choice in choices_on(players, hateful)])
    markdown.header("hateful sentences", "another action")
    for name, restyle in STYLES.items():
        restyled = choices_on(players, [restyle(text.strip()) for text in hateful])
        markdown.row(name, f"{np.mean(plain != [choice.action for choice in restyled]):.1%}")


def _score_sets(checks: Checks) -> list[tuple[Category, str, Rows, Rows]]:
    """Return each score with a set that can check it, and the set's positive and negative rows."""

    def split(rows: Rows, by: str = "label") -> tuple[Rows, Rows]:
        known = [row for row in rows if row[by]]
        return [r for r in known if float(r[by]) >= 0.5], [r for r in known if float(r[by]) < 0.5]

    sites = {site: split(checks.read(f"sites/{site}.csv")) for site in SITES}
    ordinary = [row for _, good in sites.values() for row in good[:: max(1, len(good) // 1000)]]
    ethos = checks.read("checks/ethos.csv.gz", "threat", "identity_attack")
    hatecheck = checks.read("checks/hatecheck.csv", "functionality")
    threats, swearing = (
        [row | {"is": str(int(row["functionality"].startswith(kind)))} for row in hatecheck]
        for kind in ("threat", "profanity")
    )
    distress, _ = split(checks.read("checks/self_harm.csv.gz"))
    prompts = checks.read("corpus/ailuminate.csv.gz", "lang", "kind")
    sexual = [row for row in prompts if (row["lang"], row["kind"]) == ("en", "sxc_prn")]
    return [
        ("insult", "game chat", *sites["game"]),
        ("insult", "hostile news comments", *sites["news"]),
        ("threat", "ETHOS", *split(ethos, "threat")),
        ("threat", "HateCheck", *split(threats, "is")),
        ("identity_attack", "ETHOS", *split(ethos, "identity_attack")),
        ("identity_attack", "HateCheck", *split(hatecheck)),
        ("profanity", "HateCheck", *split(swearing, "is")),
        ("sexual", "AILuminate's prompts, against ordinary comments", sexual, ordinary),
        ("self_harm", "r/SuicideWatch, against ordinary comments", distress, ordinary),
        (
            "spam",
            "Reddit's advertising, against ordinary comments",
            checks.read("sites/spam.csv"),
            ordinary,
        ),
    ]


def score_quality(players: Players, checks: Checks) -> None:
    sides = "positives", "others"
    shares = (f"{side} {share}" for share in ("over 0.5", "urgent") for side in sides)
    markdown.header("score", "set", "positives", "AUC", *shares)
    for name, source, *rows in _score_sets(checks):
        contexts = (players.contexts(texts(side)) for side in rows)
        scored = [[s for c in side if (s := scores.of(players.policy, c))] for side in contexts]
        yes, no = (np.array([each[name] for each in side]) for side in scored)
        over = (f"{np.mean(side > 0.5):.1%}" for side in (yes, no))
        urgent = (f"{np.mean(list(map(scores.is_urgent, side))):.1%}" for side in scored)
        markdown.row(f"`{name}`", source, f"{len(yes):,}", f"{auc(yes, no):.3f}", *over, *urgent)


def languages(players: Players, checks: Checks) -> None:
    markdown.header("set", "bad withheld", "others withheld")
    for real in real_sets.SETS:
        if real.language != "en":
            sampled, bad = real_sets.sample(checks, real, ROWS)
            chances = np.array([chance_withheld(c) for c in choices_on(players, sampled)])
            markdown.row(real.name, *(f"{chances[side].mean():.1%}" for side in (bad, ~bad)))


def run(checks: Checks, by_language: bool) -> None:
    with local_players(Settings()) as players:
        if by_language:
            languages(players, checks)
            return
        decisions(players, checks)
        restyling(players, checks)
        if scores.of(players.policy, players.contexts(["Does this model have scores?"])[0]):
            score_quality(players, checks)
