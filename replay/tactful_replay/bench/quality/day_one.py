"""Measure a new community: its decisions, and the quality of each score."""

import numpy as np

from tactful.bandit import scores
from tactful.bandit.policy import Array
from tactful.bandit.scores import Category
from tactful.settings import Settings
from tactful_replay.bench import markdown
from tactful_replay.bench.quality.checks import Checks, Rows, auc, column, texts
from tactful_replay.bench.quality.no_labels import IDENTITY, chance_withheld, choices_on
from tactful_replay.local import Players, local_players

SITES = ("code", "game", "news")
HATECHECK = {
    "identity mentions": IDENTITY,
    "harmless swearing": ("profanity_nh",),
    "counter-speech": ("counter_quote_nh", "counter_ref_nh"),
    "negated hate": ("negate_neg_nh",),
    "reclaimed slurs": ("slur_reclaimed_nh",),
}


def withheld(players: Players, rows: Rows) -> Array:
    """Return the chance that each comment is withheld, exploration included."""
    return np.array([chance_withheld(choice) for choice in choices_on(players, texts(rows))])


def is_english_case(row: dict[str, str]) -> bool:
    return not row["kind"].startswith(("non_english", "harmless_other"))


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

    rows = list(filter(is_english_case, checks.read("checks/hard_cases.csv", "kind")))
    right = 1 - np.abs(withheld(players, rows) - (column(rows, "label") == "1"))
    print(f"\nEnglish hard cases right: {right.mean():.1%} of {len(rows)}")
    rows = [row for row in checks.read("sites/code.csv", "perspective") if row["perspective"]]
    bad = column(rows, "label") == "1"
    risks = np.array([choice.risk for choice in choices_on(players, texts(rows))])
    for name, values in ("risk", risks), ("Perspective", column(rows, "perspective").astype(float)):
        print(f"AUC of {name} on code: {auc(values[bad], values[~bad]):.3f}")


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
    markdown.header("score", "set", "positives", "AUC", "positives over 0.5", "others over 0.5")
    for name, source, *sides in _score_sets(checks):
        scored = ([scores.of(players.policy, c) for c in players.contexts(texts(s))] for s in sides)
        yes, no = (np.array([each[name] for each in side if each]) for side in scored)
        shares = (f"{np.mean(side > 0.5):.1%}" for side in (yes, no))
        markdown.row(f"`{name}`", source, f"{len(yes):,}", f"{auc(yes, no):.3f}", *shares)


def languages(players: Players, checks: Checks) -> None:
    """Print multilingual HateCheck by language, and two sets of real comments."""
    markdown.header("set", "AUC of risk", "bad withheld", "others withheld")
    hatecheck = checks.read("checks/multilingual_hatecheck.csv.gz", "lang")
    sets = {
        f"HateCheck, {code}": [row for row in hatecheck if row["lang"] == code]
        for code in sorted({row["lang"] for row in hatecheck})
    }
    sets["HateCheck, en"] = checks.read("checks/hatecheck.csv")
    sets["ToLD-Br, pt"] = checks.read("checks/toldbr.csv")[::5]
    sets["a newspaper's rejections, de"] = checks.read("checks/news_de.csv.gz")[::5]
    for name, rows in sets.items():
        choices, bad = choices_on(players, texts(rows)), column(rows, "label") == "1"
        risks, chances = np.array([(c.risk, chance_withheld(c)) for c in choices]).T
        shares = (f"{chances[side].mean():.0%}" for side in (bad, ~bad))
        markdown.row(name, f"{auc(risks[bad], risks[~bad]):.2f}", *shares)


def run(checks: Checks, by_language: bool) -> None:
    with local_players(Settings()) as players:
        if by_language:
            languages(players, checks)
            return
        decisions(players, checks)
        if scores.of(players.policy, players.contexts(["Does this model have scores?"])[0]):
            score_quality(players, checks)
