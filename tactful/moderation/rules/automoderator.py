"""Translate the YAML of Reddit's AutoModerator, as far as our conditions go.

A rule with a condition that we lack is left out whole, since without it the rule would cover more.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from pydantic import ValidationError

from tactful.errors import Invalid, first_line
from tactful.labelled.kinds import AUTOMODERATOR
from tactful.moderation.rules import patterns
from tactful.moderation.rules.definitions import MAX_RULES, Rule

MAX_CHARACTERS = 2**19  # This is Reddit's own limit.

_ACTIONS = {"remove": "withhold", "spam": "withhold", "filter": "review", "approve": "publish"}
_CHECK = re.compile(r"(?P<fields>[\w+]+)(?:#\S+)?\s*(?:\((?P<modifiers>[^()]*)\))?")
_AGE = re.compile(r"<\s*(\d{1,5}(?:\.\d+)?)\s*(minute|hour|day|week|month|year)?s?")
_DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
_SHAPES = {
    "includes-word": r"(?:^|\W|\b)(?:{})(?:$|\W|\b)",
    "includes": "{}",
    "starts-with": "^(?:{})",
    "ends-with": "(?:{})$",
    "full-exact": "^(?:{})$",
    "full-text": r"^\W*(?:{})\W*$",
}
# These say what else to do, so the rule covers the same comments without them.
_SIDE_EFFECT = re.compile(r"(?:comment|modmail|message|set|overwrite)(?:_\w+)?|report_reason")
_UNDERSTOOD = {"action", "action_reason", "type", "priority", "moderators_exempt"}
_UNDERSTOOD |= {"ignore_blockquotes"}


@dataclass
class ReadRules:
    kind: str  # of the file, in words
    rules: list[dict[str, Any]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read(text: str) -> ReadRules:
    found = ReadRules(AUTOMODERATOR)
    ranked = []
    for number, written in enumerate(_documents(text), 1):
        try:
            rule = _rule(written, number)
        except Invalid as error:
            found.left_out.append(f"All of rule {number}: {error}")
            continue
        lost = _left_out_of(written)
        if lost:
            found.left_out.append(f"Of rule {number}: {', '.join(lost)}")
        priority = str(written.get("priority", ""))
        rank = -int(priority) if re.fullmatch(r"-?\d{1,9}", priority) else 0
        ranked.append((rule["then"] == "publish", rank, number, rule))  # Removals run first there.
    found.rules = [each[-1] for each in sorted(ranked)]
    return found


def _documents(text: str) -> list[dict[str, Any]]:
    if len(text) > MAX_CHARACTERS:
        raise Invalid(f"the file is over AutoModerator's limit of {MAX_CHARACTERS:,} characters")
    try:
        if any(isinstance(each, yaml.AliasEvent) for each in yaml.parse(text, yaml.BaseLoader)):
            raise Invalid("the file has a YAML alias; put a word that begins with * in quotes")
        # This loader makes only strings, so the word "no" stays a word.
        documents = [each for each in yaml.load_all(text, yaml.BaseLoader) if each]
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise Invalid(f"the file is not valid YAML{place}: {first_line(error)}") from None
    if len(documents) > MAX_RULES:
        raise Invalid(f"the file has {len(documents):,} rules, and the limit is {MAX_RULES}")
    return [each if isinstance(each, dict) else {} for each in documents]


def _left_out_of(written: dict[str, Any]) -> list[str]:
    lost = [key for key in written if _SIDE_EFFECT.fullmatch(key)]
    for key in written:
        check = _CHECK.fullmatch(key)
        if check and "+" in check["fields"]:
            fields = check["fields"].split("+")
            lost += [f"the check of {name}" for name in fields if name not in ("body", "domain")]
    return lost


def _rule(written: dict[str, Any], number: int) -> dict[str, Any]:
    action = str(written.get("action", "none")).lower()
    if action not in _ACTIONS:
        raise Invalid(f"Tactful has no action like {action[:20]!r}")
    if str(written.get("type", "any")) not in ("any", "comment"):
        raise Invalid("it is about submissions alone")
    when: dict[str, Any] = {}
    for key, value in written.items():
        if key not in _UNDERSTOOD and not _SIDE_EFFECT.fullmatch(key):
            conditions = _of_author(value) if key == "author" else _of_text(key, value)
            if when.keys() & conditions.keys():
                raise Invalid("it checks the same thing twice")
            when |= conditions
    if not when:
        raise Invalid("it has no condition")
    if action != "approve" and str(written.get("moderators_exempt")).lower() != "false":
        when.setdefault("roles", ["member", "trusted"])
    rule = {"name": f"AutoModerator's rule {number}", "when": when, "then": _ACTIONS[action]}
    try:
        patterns.check_sizes(when.get("pattern", ()))
        return Rule.model_validate(rule).written()
    except ValidationError as error:
        raise Invalid(error.errors()[0]["msg"]) from None


def _strings(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise Invalid("a list has something other than text")
    return list(map(str, items))


def _of_text(key: str, value: object) -> dict[str, Any]:
    check = _CHECK.fullmatch(key)
    fields = check["fields"].split("+") if check else []
    if not check or not {"body", "domain"} & set(fields):
        raise Invalid(f"Tactful has no condition like {key[:40]!r}")
    modifiers = set(re.findall(r"[\w-]+", check["modifiers"] or ""))
    if "body" not in fields and not modifiers:
        return {"domains": _strings(value)}
    shapes = modifiers - {"regex", "case-sensitive"} or {"includes-word"}
    if "body" not in fields or len(shapes) > 1 or not shapes <= _SHAPES.keys():
        raise Invalid(f"Tactful has no condition like {key[:40]!r}")
    items = _strings(value)
    if modifiers <= {"includes-word"} and not any("*" in item for item in items):
        return {"words": items}
    flags = "" if "case-sensitive" in modifiers else "(?i)"
    shape = flags + _SHAPES[shapes.pop()]
    return {"pattern": [shape.format(i if "regex" in modifiers else re.escape(i)) for i in items]}


def _of_author(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {"authors": _strings(value)}
    when: dict[str, Any] = {}
    for key, wanted in value.items():
        age = _AGE.fullmatch(str(wanted).strip())
        if key == "name":
            when["authors"] = _strings(wanted)
        elif key == "account_age" and age:
            when["account_days_under"] = float(age[1]) * _DAYS[age[2] or "day"]
        elif key == "is_moderator":
            when["roles"] = ["staff"] if str(wanted).lower() == "true" else ["member", "trusted"]
        elif key != "satisfy_any_threshold":
            raise Invalid(f"Tactful has no condition like the author's {key[:40]!r}")
    return when
