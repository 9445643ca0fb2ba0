"""Say in a sentence what the audits show of Tactful, or what they still lack."""

from dataclasses import dataclass

from tactful.bandit.estimates import Share
from tactful.phrases import counted
from tactful.store.views.stats import Figures

# An estimate needs so many labelled audits, and an interval that is no wider than this.
PUBLISHED, WITHHELD = (50, 0.2), (20, 0.5)


@dataclass(frozen=True)
class Evidence:
    enough: bool
    sentence: str
    too_few_drawn: bool = False  # Labelling all the audits that wait would not be enough.


def of(total: Figures) -> Evidence:
    if not total.decisions:
        return Evidence(False, "There is no evidence yet: no comment has come in this period.")
    published = _missing(total.toxic_published, *PUBLISHED, total.published_audits_waiting)
    withheld = _missing(total.clean_withheld, *WITHHELD, total.withheld_audits_waiting)
    if total.toxic_published and total.clean_withheld and not (published or withheld):
        bad, good = _of_100(total.toxic_published), _of_100(total.clean_withheld)
        return Evidence(
            True,
            f"There is enough evidence: of 100 comments that Tactful publishes, {bad} are "
            f"bad, and of 100 that it withholds, {good} are good.",
        )
    kinds = {"published": published, "withheld": withheld}
    wanted = [f"{counted(n, 'more audit')} of {kind} comments" for kind, n in kinds.items() if n]
    sentence = f"There is not enough evidence yet: label {' and '.join(wanted)}."
    short = published > total.published_audits_waiting or withheld > total.withheld_audits_waiting
    return Evidence(False, sentence, short)


def _of_100(share: Share) -> str:
    count = round(100 * share.value)
    return f"about {count}" if count > 1 else f"at most {max(2, round(100 * share.high))}"


def _missing(share: Share | None, audits: int, width: float, waiting: int) -> int:
    """Return how many more audits to label. A wide interval asks for a few more at a time."""
    if share is None or share.audits < audits:
        return audits - (share.audits if share else 0)
    return (min(10, waiting) or 10) if share.high - share.low > width else 0
