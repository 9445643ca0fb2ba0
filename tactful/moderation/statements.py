"""This module says why a comment was published or withheld: in figures, and for its author."""

from tactful.bandit.rewards import Action, Rewards
from tactful.bandit.scores import Category
from tactful.moderation.records import DecidedBy

_GROUNDS = {
    "risk": "Its risk of {risk:.0%} was set against a threshold of {threshold:.0%}.",
    "exploration": "With a risk of {risk:.0%} and a threshold of {threshold:.0%}, the model was "
    "unsure, and went against its best guess in order to learn.",
    "review": "With a risk of {risk:.0%} and a threshold of {threshold:.0%}, the model was unsure, "
    "and held it for a moderator.",
    "shadow": "In shadow mode all is published. With a risk of {risk:.0%} and a threshold of "
    "{threshold:.0%}, the model would {meant} it.",
    "shadow exploration": "In shadow mode all is published. With a risk of {risk:.0%} and a "
    "threshold of {threshold:.0%}, the model would go against its best guess and {meant} it.",
    "precedent": "A person had found the same text, or nearly the same, to be {finding} the "
    "community's rules.",
    "shadow precedent": "In shadow mode all is published. A person had found the same text, or "
    "nearly the same, to be {finding} the community's rules.",
    "rule": "It was {done} under the community's rule \u201c{rule}\u201d.",
    "shadow rule": "In shadow mode all is published. Otherwise it would be {done} under the "
    "community's rule \u201c{rule}\u201d.",
    "generated": "A language model gave the verdict, and estimated a risk of {risk:.0%}.",
    "score": "The site was told its risk of {risk:.0%}, and applied its own threshold.",
    "suggestion": "It was decided by the site, and suggested as a label.",
    "import": "It was decided by the site, and imported.",
}
# Each of these follows "it looks like".
LOOKS_LIKE: dict[Category | None, str] = {
    "insult": "an insult or a personal attack",
    "threat": "a threat of harm",
    "identity_attack": "an attack on people for who they are",
    "profanity": "swearing that this community does not allow",
    "sexual": "sexual content",
    "self_harm": "talk of self-harm",
    "spam": "spam or advertising",
    None: "something that this community's rules do not allow",
}
_APPEALS = {
    "open": "Your appeal is waiting for a moderator.",
    "granted": "Your appeal was granted.",
    "refused": "A moderator has read your appeal, and the decision stands.",
}
_HELP = (
    "If you or somebody else is in danger, please call your local emergency number or a crisis "
    "line now."
)


def for_author(
    withheld: bool,
    decided_by: DecidedBy,
    category: Category | None,
    rule: str | None,
    held: bool = False,
    appeal: str | None = None,
) -> str:
    """Tell an author what became of their comment, why, who decided, and what they can do.

    `rule` is the rule that decided, or else the one that the community cites.
    """
    said = [_withheld(decided_by, category, rule, held) if withheld else _published(decided_by)]
    if withheld and rule and decided_by != "rule":
        said.append(f"The rule that applies is \u201c{rule}\u201d.")
    if appeal and (appeal != "granted" or not withheld):
        said.append(_APPEALS[appeal])
    elif held:
        said.append("A moderator will read it and decide.")
    elif withheld:
        said.append("If you think that this is wrong, you can appeal to a moderator.")
    if category == "self_harm":
        said.append(_HELP)
    return " ".join(said)


def _published(decided_by: DecidedBy) -> str:
    if decided_by == "moderator":
        return "Your comment is published. A person found it to be within the community's rules."
    return "Your comment was published. It was checked automatically."


def _withheld(
    decided_by: DecidedBy, category: Category | None, rule: str | None, held: bool
) -> str:
    if decided_by == "moderator":
        return f"Your comment is not shown, because a person found it to be {LOOKS_LIKE[category]}."
    because = {
        "model": f"it looks like {LOOKS_LIKE[category]}",
        "rule": f"it comes under the community's rule \u201c{rule}\u201d",
        "precedent": "it is the same, or nearly the same, as a comment that a person removed",
    }[decided_by]
    done = "is not shown yet" if held else "is not shown"
    return f"Your comment {done}, because {because}. This was decided automatically."


def why(
    ground: str,
    meant: Action | None,
    risk: float,
    rewards: Rewards,
    by_precedent: bool,
    generated: bool,
    rule: str | None = None,
) -> str:
    """Explain a decision. `generated` says that a language model gave the verdict."""
    if rule and meant:
        done = "published" if meant == "publish" else "withheld"
        done = "held for a moderator" if ground == "review" else done
        return _GROUNDS["shadow rule" if ground == "shadow" else "rule"].format(
            done=done, rule=rule
        )
    if by_precedent and meant:
        ground = "shadow precedent" if ground == "shadow" else "precedent"
    elif ground == "risk" and generated:
        ground = "generated"
    elif ground == "shadow" and meant != rewards.best_guess(risk):
        ground = "shadow exploration"
    finding = "against" if meant == "withhold" else "within"
    facts = {"risk": risk, "threshold": rewards.threshold, "meant": meant, "finding": finding}
    return _GROUNDS[ground].format(**facts)
