"""Read the rules of other tools: a list of words or domains, Mastodon's blocks, AutoModerator."""

import csv
import re
from pathlib import PurePath

from tactful.errors import Invalid, TactfulError
from tactful.labelled import columns, encodings, kinds
from tactful.moderation.rules import automoderator, lists
from tactful.moderation.rules.automoderator import ReadRules

_DOMAIN = re.compile(r"(?:https?://|\*\.)?[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}(?:/\S*)?")
_SEVERITIES = {"suspend": "withhold", "silence": "review", "limit": "review"}


def read(content: bytes, file_name: str) -> ReadRules:
    """Return the rules that a file stands for, and what was left out."""
    name = " ".join(PurePath(file_name).stem.replace("_", " ").split())[:100] or "A list"
    try:
        kinds.check_bytes(content[:8192])
        text = content.decode(encodings.of_bytes(content)).removeprefix("\ufeff")
    except (TactfulError, UnicodeError):
        raise Invalid(
            "the file is not text; save it as UTF-8, with an entry on each line"
        ) from None
    text = "\n".join(line for line in text.splitlines() if not line.startswith("```"))
    kind = kinds.of_rules(text)
    if kind == kinds.AUTOMODERATOR:
        found = automoderator.read(text)
    elif kind == kinds.MASTODON:
        found = _mastodon(text, name)
    else:
        found = _list(text, name)
    if not found.rules:
        causes = "".join(f"; {cause}" for cause in found.left_out[:3])
        raise Invalid(f"the file has nothing that a rule can use{causes}")
    return found


def _list(text: str, name: str) -> ReadRules:
    header = re.split(r"[,;\t]", text[:2000].partition("\n")[0])
    if len(header) > 1 and "\n" in text and set(map(columns.key, header)) & set(columns.TEXT_NAMES):
        raise Invalid("the file looks like a table of comments; load it on the Import page")
    lines = text.split()
    is_of_domains = sum(bool(_DOMAIN.fullmatch(line)) for line in lines) > 0.9 * len(lines)
    kind: lists.ListKind = "domains" if is_of_domains else "words"
    listed = lists.read(text, kind)
    rule = {"name": name, "when": {kind: listed.entries}, "then": "review"}
    return ReadRules(f"a list of {kind}", [rule] if listed.entries else [], listed.left_out)


def _mastodon(text: str, name: str) -> ReadRules:
    found = ReadRules(kinds.MASTODON)
    lines = text.splitlines()
    lines = lines[next(n for n, line in enumerate(lines) if kinds.MASTODON_HEADER.search(line)) :]
    separator = max(",;\t", key=lines[0].count)
    try:
        header, *rows = csv.reader(lines, delimiter=separator)
    except csv.Error as error:
        raise Invalid(f"the file is not valid CSV: {error}") from None
    names = [cell.strip("# ").lower() for cell in header]
    by_action: dict[str, list[str]] = {"withhold": [], "review": []}
    for row in filter(any, rows):
        cells = dict(zip(names, map(str.strip, row), strict=False))
        severity = cells.get("severity", "").lower() or "suspend"
        domain = cells.get("domain", "")
        if severity in _SEVERITIES:
            by_action[_SEVERITIES[severity]].append(domain)
        else:
            found.left_out.append(f"{domain[:60]!r} has the severity {severity[:20]!r}")
    for then, suffix in (("withhold", ""), ("review", ", limited")):
        listed = lists.read("\n".join(by_action[then]), "domains")
        found.left_out += listed.left_out
        if listed.entries:
            when = {"domains": listed.entries}
            found.rules.append({"name": name + suffix, "when": when, "then": then})
    return found
