"""Find a comment's quotations: in Markdown, BBCode, Discourse's markup, HTML or an email's tail."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# ">_<" is a face, ">= 5" a comparison, and ">!" opens a spoiler.
_MARK = r"[ \t]{0,3}+(?:>|&gt;)(?![_:=.<!\d-])"
_LINE_START = r"(?:^|<p>|<br ?/?>\n?)"
_LINE = rf"{_LINE_START}{_MARK}(?:[^<\n]|<(?!/p>|br\b))*+(?:</p>)?\n?"
_WROTE = r"(?:wrote|schrieb[^\n:]{0,80}|écrit ?|escribió|escreveu|scritto|schreef[^\n:]{0,80}):"
_EVENTS = re.compile(
    r"(?P<code>```(?:[^`]|`(?!``))*+```|`[^`\n]++`"
    r"|\[code\](?:[^\[]|\[(?!/?code\]))*+\[/code\])"
    r"|(?P<open>\[quote(?P<source>[= ][^\[\]]*+)?\]|<(?:blockquote|q)(?P<attributes>\s[^<>]*+)?>"
    r"|(?P<aside><aside class=\"quote[^<>]*+>))"
    r"|(?P<close>\[/quote\]|</(?:blockquote|q|aside)>)"
    rf"|(?:^(?P<wrote>[^\n]{{1,200}}?{_WROTE})\r?\n\s*?)?(?P<lines>(?:{_LINE})++)"
    r"|^(?P<tail>-{3,}+ ?Original Message ?-{3,}+|(?=From: [^\n]++\n(?:Sent|Date): ))",
    re.IGNORECASE | re.MULTILINE,
)
_LINE_MARKS = re.compile(rf"{_LINE_START}[ \t]*+(?:>|&gt;)[ \t]?", re.MULTILINE)
_AVATAR = re.compile(r"<img\s(?=[^<>]*?\bavatar\b)[^<>]*+>")
_HEADERS = re.compile(r"(?:\s*+(?:From|Sent|Date|To|Cc|Subject): [^\n]*+)*+", re.IGNORECASE)
_REFERENCES = re.compile(r"\b\w++\s?[:=]\s?[\"']?(?:\d++|true|https?://[^\s\"']++)|\b\w++=|[\"',=]")
_SIGNS = re.compile(r">|&gt;|quote|<q|original message|from: ", re.IGNORECASE)


@dataclass(frozen=True)
class Quotation:
    """A quotation, and its place in a comment with all of its markup."""

    start: int
    end: int
    text: str
    caption: str = ""  # Whom it names as the source. The comment's author typed this too.


def find(text: str) -> list[Quotation]:
    r"""Return the outermost quotations. One that is never closed is none.

    >>> [(q.caption, q.text) for q in find('[quote="bob, post:2"]Go away[/quote]\n> Now\nNo.')]
    [('bob', 'Go away'), ('', 'Now')]
    """
    return list(_outermost(text)) if _SIGNS.search(text) else []


def _outermost(text: str) -> Iterator[Quotation]:
    opened: list[re.Match[str]] = []
    for event in _EVENTS.finditer(text):
        if event["open"]:
            opened.append(event)
        elif event["close"] and opened:
            first = opened.pop()
            if not opened:
                yield _between(first, event)
        elif opened:
            continue
        elif event["lines"]:
            inner = _LINE_MARKS.sub("\n", event["lines"])
            yield Quotation(*event.span(), inner.strip(), event["wrote"] or "")
        elif event["tail"] is not None:
            headers = _HEADERS.match(text, event.end())
            assert headers
            inner = text[headers.end() :]
            yield Quotation(event.start(), len(text), inner.strip(), headers[0].strip())
            return


def _between(opening: re.Match[str], closing: re.Match[str]) -> Quotation:
    caption = _REFERENCES.sub(" ", opening["source"] or opening["attributes"] or "")
    inner = opening.string[opening.end() : closing.start()]
    if opening["aside"] and "<blockquote>" in inner:  # Discourse puts a title above the quotation.
        title, _, inner = inner.partition("<blockquote>")
        caption, inner = _AVATAR.sub("", title), inner.strip().removesuffix("</blockquote>")
    return Quotation(opening.start(), closing.end(), inner.strip(), caption.strip())


def replaced(text: str, replacements: Iterable[tuple[Quotation, str]]) -> str:
    """Return a text with other words in the place of some of its quotations."""
    pieces, start = [], 0
    for quotation, words in replacements:
        pieces += [text[start : quotation.start], words]
        start = quotation.end
    pieces.append(text[start:])
    return "\n\n".join(filter(None, map(str.strip, pieces)))
