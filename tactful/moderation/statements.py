"""This module says in a sentence why a comment was published or withheld."""

from tactful.bandit.rewards import Action, Rewards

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
