"""Say why a comment was published or withheld: in figures, and for its author."""

from tactful.bandit.scores import Category
from tactful.moderation import quoting
from tactful.moderation.records import Decision, Part
from tactful.moderation.state import StoredDecision

_FIGURES = "With a risk of {risk:.0%} and a threshold of {threshold:.0%}, "
_BY_PRECEDENT = (
    "A person had found the same text, or nearly the same, to be {finding} the community's rules."
)
_BY_RULE = "{done} under the community's rule \u201c{rule}\u201d."
_BY_EDIT = "It is an edit of a comment that had been stopped, and waits for a moderator."
_LIVE = {
    "risk": "Its risk of {risk:.0%} was set against a threshold of {threshold:.0%}.",
    "exploration": _FIGURES + "the model was unsure, and went against its best guess in order to "
    "learn.",
    "review": _FIGURES + "the model was unsure, and held it for a moderator.",
    "precedent": _BY_PRECEDENT,
    "rule": "It was " + _BY_RULE,
    "edit": _BY_EDIT,
    "generated": "A language model gave the verdict, and estimated a risk of {risk:.0%}.",
    "score": "The site was told its risk of {risk:.0%}, and applied its own threshold.",
    "suggestion": "It was decided by the site, and suggested as a label.",
    "import": "It was decided by the site, and imported.",
}
_IN_SHADOW = {
    "risk": _FIGURES + "the model would {meant} it.",
    "exploration": _FIGURES + "the model would go against its best guess and {meant} it.",
    "review": _FIGURES + "the model would hold it for a moderator.",
    "precedent": _BY_PRECEDENT,
    "rule": "Otherwise it would be " + _BY_RULE,
    "edit": "Otherwise it would wait for a moderator, as an edit of a removed comment.",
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
_PARTS: dict[Part | None, str] = {
    None: "it",
    "images": "it",
    "title": "its title",
    "author_name": "the name that you post under",
    "author_url": "your website",
}
_QUOTED = (
    "because a person has to look at the words that it quotes. Nothing was found wrong with your "
    "own words."
)
_APPEALS = {
    "open": "Your appeal is waiting for a moderator.",
    "granted": "Your appeal was granted.",
    "refused": "A moderator has read your appeal, and the decision stands.",
}
_HELP = (
    "If you or somebody else is in danger, please call your local emergency number or a crisis "
    "line now."
)


def for_author(decision: StoredDecision) -> str:
    """Tell an author what became of their comment, why, who decided, and what they can do."""
    withheld = is_hidden(decision)
    said = [_withheld(decision) if withheld else _published(decision)]
    rule = cited_rule(decision)
    if withheld and rule and decision.settled_by != "rule":
        said.append(f"The rule that applies is \u201c{rule}\u201d.")
    if decision.appeal and (decision.appeal != "granted" or not withheld):
        said.append(_APPEALS[decision.appeal])
    elif decision.is_held:
        said.append("A moderator will read it and decide.")
    elif withheld:
        said.append("If you think that this is wrong, you can appeal to a moderator.")
    if decision.standing_category == "self_harm":
        said.append(_HELP)
    return " ".join(said)


def before_posting(decision: Decision) -> str:
    """Tell an author what would become of a comment that is not posted yet."""
    if decision.action == "publish":
        said = "Nothing was found wrong with your comment."
    elif decision.ruled_by == quoting.RULE:
        said = f"Your comment would wait for a moderator, {_QUOTED}"
    else:
        fate = "wait for a moderator" if decision.held else "not be shown"
        said = f"Your comment would {fate}, because {_because(decision, decision.category)}."
    return f"{said} {_HELP}" if decision.category == "self_harm" else said


def _because(decision: Decision, category: Category | None) -> str:
    part = _PARTS[decision.part]
    if decision.ruled_by:
        return f"{part} comes under the community's rule \u201c{decision.ruled_by}\u201d"
    if decision.precedent:
        return f"{part} is the same, or nearly the same, as a comment that a person removed"
    return f"{part} looks like {LOOKS_LIKE[category]}"


def is_hidden(decision: StoredDecision) -> bool:
    """Return whether it is withheld, and not only by a verdict that shadow mode keeps back."""
    is_kept_back = decision.shadow and decision.sent == "publish"
    return decision.stands == "withhold" and not is_kept_back


def cited_rule(decision: StoredDecision) -> str | None:
    """Return the rule that decided, unless a person overturned it, or else the community's own."""
    if decision.ruled_by not in (None, quoting.RULE) and decision.judged == decision.meant:
        return decision.ruled_by
    return decision.rule


def _published(decision: StoredDecision) -> str:
    if decision.is_approved or decision.meant is None:
        return "Your comment is published. A person found it to be within the community's rules."
    return "Your comment was published. It was checked automatically."


def _withheld(decision: StoredDecision) -> str:
    looks_like = LOOKS_LIKE[decision.standing_category]
    if decision.is_held_edit:
        return "Your edit is not shown yet, because the comment had been stopped before."
    if decision.settled_by == "moderator":
        # Where the model saw nothing to name, the person may have.
        if decision.meant == "publish" or decision.ruled_by == quoting.RULE:
            looks_like = LOOKS_LIKE[decision.named_category]
        part = _PARTS[decision.part if decision.meant == "withhold" else None]
        return f"Your comment is not shown, because a person found {part} to be {looks_like}."
    if decision.ruled_by == quoting.RULE:
        return f"Your comment is not shown yet, {_QUOTED} This was decided automatically."
    because = _because(decision, decision.standing_category)
    done = "is not shown yet" if decision.is_held else "is not shown"
    return f"Your comment {done}, because {because}. This was decided automatically."


def why(decision: StoredDecision, generated: bool) -> str:
    """Explain a decision in figures. `generated` says that a language model gave the verdict."""
    kind = _kind(decision, generated)
    sentence = _LIVE[kind]
    if decision.shadow:
        sentence = f"In shadow mode all is published. {_IN_SHADOW[kind]}"
    done = "published" if decision.meant == "publish" else "withheld"
    return sentence.format(
        risk=decision.risk,
        threshold=decision.rewards.threshold,
        meant=decision.meant,
        finding="against" if decision.meant == "withhold" else "within",
        done="held for a moderator" if decision.asks_for_review else done,
        rule=decision.ruled_by,
    )


def _kind(decision: StoredDecision, generated: bool) -> str:
    if decision.decided_by in ("rule", "precedent"):
        return decision.decided_by
    if decision.origin == "score":
        return "score"
    if decision.ground == "risk" and generated and not decision.shadow:
        return "generated"
    return decision.ground
