"""Say in plain words what is wrong with each field of a request."""

from typing import Any

from fastapi.exceptions import RequestValidationError

from tactful_service.schemas.site import FieldProblem

_NEEDED, _NUMBER, _DATE = "This is needed.", "Enter a number.", "Enter a date that exists."
_ADDRESS = "Enter an address that begins with http:// or https://."
_BY_TYPE = {
    "missing": _NEEDED,
    "greater_than": "Enter a number above {gt:,.12g}.",
    "greater_than_equal": "Enter {ge:,.12g} or more.",
    "less_than": "Enter a number below {lt:,.12g}.",
    "less_than_equal": "Enter {le:,.12g} or less.",
    "string_too_long": "Use at most {max_length:,} characters.",
    "too_long": "Give at most {max_length:,}.",
    "too_short": "Choose at least {min_length:,}.",
    "literal_error": "Choose {expected}.",
    "blank": _NEEDED,
    "string_pattern_mismatch": "This has a character that it cannot have, or too many.",
    "model_type": "This is not in the expected form.",
    "control": "Leave out tabs, line breaks and other control characters.",
    "extra_forbidden": "There is no such field.",
}
_BY_KIND = {"int": "Enter a whole number.", "float": _NUMBER, "finite": _NUMBER, "url": _ADDRESS}
_BY_KIND |= {"date": _DATE, "datetime": _DATE}
_SHOWN = 20


def of(error: RequestValidationError) -> list[FieldProblem]:
    return [
        FieldProblem(field=place(each["loc"]), message=_message(each))
        for each in error.errors()[:_SHOWN]
    ]


def place(location: tuple[str | int, ...]) -> str:
    return ".".join(str(part)[:40] for part in location[1:] or location)


def _message(error: dict[str, Any]) -> str:
    kind: str = error["type"]
    if kind in _BY_TYPE:
        return _BY_TYPE[kind].format(**error.get("ctx", {}))
    if kind.endswith("_type") and error.get("input") is None:
        return _NEEDED
    ours = error["msg"].removeprefix("Value error, ")
    ours = f"This {ours}" if ours.split()[0] in ("is", "contains", "takes") else ours
    return _BY_KIND.get(kind.partition("_")[0], f"{ours[0].upper()}{ours[1:].rstrip('.')}.")
