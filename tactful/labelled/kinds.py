"""Name the kinds of file that hold no table which Tactful can read."""

import re

import filetype

from tactful.errors import TactfulError

LOAD_AS_RULES = "load it on the console's Rules page"
_SAVE = "export the comments as CSV"
_READABLE = ("xlsx", "xls", "zip")  # A workbook is a zip file, and its reader tells them apart.
_LOOK_LIKE_TEXT = ("pdf", "rtf", "ps")
_BINARY = re.compile(rb"[\x00-\x08]")
_ARCHIVES = ("tar", "gz", "bz2", "xz", "7z", "rar", "zst", "lz4")
_TEXTS = {
    "a web page": r"(<\?xml[^>]*+>\s*+)?(<!--.*?-->\s*+)?<(!doctype html|html[\s>])",
    "an SQL dump": r"(--\s*+)*+(MySQL dump|MariaDB dump|phpMyAdmin SQL|PostgreSQL database dump)"
    r"|/\*M?!\d{5}|((--[^\n]*+|/\*[^*]*+\*/;?)\s*+)*+(?-i:CREATE TABLE|INSERT INTO|DROP TABLE) ",
}
MASTODON, AUTOMODERATOR = "Mastodon's list of domains", "AutoModerator's rules"
MASTODON_HEADER = re.compile(
    r'^(?:"?#\w++"?[,;\t])*?"?#domain"?(?:[,;\t]|\r?$)|^"?domain"?[,;\t]"?severity\b',
    re.IGNORECASE | re.MULTILINE,
)
_RULES = {
    MASTODON: MASTODON_HEADER,
    AUTOMODERATOR: re.compile(
        r"\A(?=---|#|[\w~+#-]++(?: ?\([^()\n]*+\))?:\s)"
        r"(?s:.*?)^ *+action: *+[\"']?(?:remove|spam|filter|approve|report)\b",
        re.MULTILINE,
    ),
    "a file of Tactful's rules": re.compile(r'\A\{\s*+"rules":\s*+\[\s*+\{\s*+"name"'),
}


def check_bytes(start: bytes) -> None:
    if start.startswith(b"PGDMP"):
        raise TactfulError(f"it is a dump of a PostgreSQL database; {_SAVE}")
    kind = filetype.guess(start) if start else None
    # Some signatures are only two letters, with which a text may begin too.
    if kind and kind.extension not in _READABLE:  # noqa: SIM102
        if kind.extension in _LOOK_LIKE_TEXT or _BINARY.search(start):
            advice = "unpack it first" if kind.extension in _ARCHIVES else _SAVE
            raise TactfulError(f"it is a file of the kind {kind.extension.upper()}; {advice}")


def check_text(start: str) -> None:
    for name, pattern in _TEXTS.items():
        if re.match(pattern, start[:4096].lstrip(), re.IGNORECASE | re.DOTALL):
            raise TactfulError(f"it is {name}; {_SAVE}")
    rules = of_rules(start)
    if rules:
        raise TactfulError(f"it is {rules}, and has no comments; {LOAD_AS_RULES}")


def of_rules(start: str) -> str | None:
    """Return the kind of a file of rules, or None if the text does not look like one."""
    start = start[:16384].lstrip()
    return next((kind for kind, sign in _RULES.items() if sign.search(start)), None)


def is_xml(start: str) -> bool:
    return bool(re.match(r"\s*+<(\?xml|!--|!DOCTYPE|rss[\s>]|disqus[\s>])", start))
