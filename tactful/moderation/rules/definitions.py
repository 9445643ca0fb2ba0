"""Models that say what a rule is. They refuse one that could not work, and name the cause."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)
from pydantic_core import PydanticCustomError

from tactful.bandit.scores import Category
from tactful.errors import Invalid
from tactful.moderation.records import Role
from tactful.moderation.rules import domains, languages, patterns, words

MAX_RULES, MAX_ITEMS = 500, 100_000  # Items are the words, domains and authors of all rules.
MAX_RULES_BY_EXAMPLE, MAX_EXAMPLES, MAX_EXAMPLE_LENGTH = 10, 50, 4000
MAX_PATTERN_LENGTH = 2000
MAX_COUNTED, MAX_POSTS_S, MAX_COPIES_S, MAX_DAYS = 200, 7 * 24 * 3600, 24 * 3600, 3650

BANS = {"authors": "Banned authors", "domains": "Banned domains"}  # the rules' names, by condition

Then = Literal["withhold", "review", "advise", "publish", "ignore"]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _refusal(cause: str) -> PydanticCustomError:
    return PydanticCustomError("rule", "{cause}", {"cause": cause})


def _checked(check: Callable[[str], object]) -> AfterValidator:
    """Return a validator that keeps a value as it was written, if `check` takes it."""

    def validate(value: str) -> str:
        try:
            if not value.strip() or "\0" in value:
                raise Invalid("is blank, or has a NUL character")
            check(value)
        except Invalid as error:
            raise _refusal(str(error)) from None
        return value

    return AfterValidator(validate)


def _one_line(value: str) -> None:
    if _CONTROL.search(value):
        raise Invalid("has a control character")


def _language(tag: str) -> None:
    if languages.primary(tag) not in languages.CODES:
        raise Invalid(f"{tag!r} is not the ISO code of a known language, such as en, de or zh")


def moment(written: str) -> float:
    """Return the seconds since the epoch of a time in RFC 3339. Without a zone, it is in UTC."""
    try:
        read = datetime.fromisoformat(written.strip().upper())
        return read.replace(tzinfo=read.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise Invalid("is not a time such as 2030-12-31T18:00:00Z") from None


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[str, Field(max_length=256), _checked(_one_line)]
Author = Annotated[Name, BeforeValidator(_as_text, json_schema_input_type=Name | int)]
Word = Annotated[str, Field(max_length=100), _checked(words.entry)]
Domain = Annotated[str, Field(max_length=2000), _checked(domains.entry)]
Pattern = Annotated[str, Field(max_length=MAX_PATTERN_LENGTH), _checked(patterns.check)]
Example = Annotated[str, Field(max_length=MAX_EXAMPLE_LENGTH), _checked(str)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Language = Annotated[str, Field(max_length=35), _checked(_language)]
Time = Annotated[str, Field(max_length=40, description="In RFC 3339."), _checked(moment)]
Place = Literal["text", "title", "author_name", "author_url"]
_ITEMS = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)
_EXAMPLES = Field(max_length=MAX_EXAMPLES, fail_fast=True)
# The kind is chosen first, so that a bad pattern gets one error and not one for each kind.
Patterns = Annotated[
    Annotated[Pattern, Tag("text")] | Annotated[list[Pattern], _ITEMS, Tag("list")],
    Discriminator(lambda given: "list" if isinstance(given, list) else "text"),
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class PostsOver(_Strict):
    count: int = Field(ge=0, le=MAX_COUNTED)
    seconds: float = Field(gt=0, le=MAX_POSTS_S)


class CopiesOver(_Strict):
    count: int = Field(ge=1, le=MAX_COUNTED)
    seconds: float = Field(gt=0, le=MAX_COPIES_S)


class RemovedAtLeast(_Strict):
    count: int = Field(ge=1, le=MAX_COUNTED)
    days: float = Field(gt=0, le=MAX_DAYS)


_COUNTS: dict[str, type[_Strict]] = {
    "posts_over": PostsOver,
    "copies_over": CopiesOver,
    "removed_at_least": RemovedAtLeast,
}


class When(_Strict):
    """All of the conditions must hold. Within a list, any one item is enough."""

    words: Annotated[list[Word], _ITEMS] | None = None
    pattern: Patterns | None = None
    domains: Annotated[list[Domain], _ITEMS] | None = None
    has: (
        Annotated[list[Literal["link", "masked_link", "image", "phone", "email"]], _ITEMS] | None
    ) = None
    scores_over: (
        Annotated[dict[Category, Annotated[float, Field(ge=0, le=1)]], Field(min_length=1)] | None
    ) = None
    authors: Annotated[list[Author], _ITEMS] | None = None
    roles: Annotated[list[Role], _ITEMS] | None = None
    approved_under: Count | None = None
    approved_at_least: Count | None = None
    account_days_under: Annotated[float, Field(gt=0, le=10**5)] | None = None
    posts_over: PostsOver | None = None
    copies_over: CopiesOver | None = None
    removed_at_least: RemovedAtLeast | None = None
    mentions_over: Count | None = None
    languages: Annotated[list[Language], _ITEMS] | None = None
    not_languages: Annotated[list[Language], _ITEMS] | None = None
    parts: Annotated[list[Place], _ITEMS] | None = Field(
        None, description="Where `words`, `pattern` and `domains` look. Unset: everywhere."
    )
    like: Annotated[list[Example], _EXAMPLES] | None = None
    unlike: Annotated[list[Example], _EXAMPLES] | None = None

    @property
    def patterns(self) -> list[str]:
        return [self.pattern] if isinstance(self.pattern, str) else self.pattern or []

    @property
    def has_counts(self) -> bool:
        return bool(self.posts_over or self.copies_over or self.removed_at_least)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value is None for _, value in self):
            raise _refusal("has no condition; to match every comment, list all three roles")
        if self.unlike and self.like is None:
            raise _refusal("has counter-examples, but no examples")
        if self.parts and not (self.words or self.pattern or self.domains):
            raise _refusal("says where to look, without the words, patterns or domains to look for")
        return self


class Rule(_Strict):
    name: Name = Field(description="Decisions and hits are recorded under it.")
    when: When
    then: Then
    urgent: bool = False
    enabled: bool = True
    until: Time | None = None

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.then == "ignore" and not self.when.words:
            raise _refusal("`ignore` needs the words to leave out")
        if self.then == "ignore" and self.when.has_counts:
            raise _refusal("`ignore` cannot depend on counts of posts, copies or removals")
        if self.enabled and self.when.like == []:
            raise _refusal("`like` needs an example; five to ten work best")
        return self

    @property
    def ends_at(self) -> float:
        return moment(self.until) if self.until else math.inf

    @property
    def stops(self) -> bool:
        return self.then in ("withhold", "review", "advise")

    @property
    def is_ban(self) -> bool:
        """Return whether it is a ban, which no rule that trusts can get past.

        That is one of `BANS`, or any other rule that stops authors by their names alone.
        """
        conditions = {name for name, value in self.when if value is not None}
        is_final = self.then in ("withhold", "review")
        return is_final and (self.name in BANS.values() or conditions == {"authors"})

    def written(self) -> dict[str, Any]:
        """Return the rule as JSON, without what it leaves at the default."""
        return self.model_dump(mode="json", exclude_defaults=True)


class RuleList(_Strict):
    rules: list[Rule] = Field(max_length=MAX_RULES, fail_fast=True)

    @model_validator(mode="before")
    @classmethod
    def _within_the_limits(cls, given: Any) -> Any:
        """Check the totals first, since checking each item takes time."""
        rules = given.get("rules") if isinstance(given, dict) else None
        conditions = list(_conditions(rules)) if isinstance(rules, list) else []
        lists = (value for when in conditions for value in when.values() if isinstance(value, list))
        count = sum(map(len, lists))
        if count > MAX_ITEMS:
            raise _refusal(f"the rules' lists have {count:,} items, and the limit is {MAX_ITEMS:,}")
        try:
            patterns.check_sizes(list(_patterns(conditions)))
        except Invalid as error:
            raise _refusal(str(error)) from None
        return given

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for name, count in Counter(rule.name for rule in self.rules).items():
            if count > 1:
                raise _refusal(f"{count} rules are named {name!r}; each needs a name of its own")
        conditions = [rule.when for rule in self.rules]
        if sum(bool(when.like) for when in conditions) > MAX_RULES_BY_EXAMPLE:
            raise _refusal(f"at most {MAX_RULES_BY_EXAMPLE} rules may have examples")
        try:
            words.check_together([each for when in conditions for each in when.words or ()])
        except Invalid as error:
            raise _refusal(str(error)) from None
        return self


def _conditions(rules: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for rule in rules:
        if isinstance(rule, dict) and isinstance(rule.get("when"), dict):
            yield rule["when"]


def _patterns(conditions: Iterable[dict[str, Any]]) -> Iterator[str]:
    for when in conditions:
        given = when.get("pattern")
        for pattern in given if isinstance(given, list) else [given]:
            if isinstance(pattern, str) and len(pattern) <= MAX_PATTERN_LENGTH:
                yield pattern


def stored(written: dict[str, Any]) -> Rule:
    """Return a rule that was checked when it was saved."""
    when = dict(written["when"])
    for name in when.keys() & _COUNTS:
        when[name] = _COUNTS[name].model_construct(**when[name])
    fields: dict[str, Any] = written | {"when": When.model_construct(**when)}
    return Rule.model_construct(**fields)
