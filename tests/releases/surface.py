"""The public surface as plain data, and the ways in which a later one breaks an earlier."""

import inspect

import typer

from tactful import cli, client
from tactful.bandit import igw
from tactful.settings import Settings

UNIONS = ("anyOf", "oneOf")
PROSE = {"description", "summary", "title", "examples", "tags", "operationId"}
LOWEST = {"minimum", "exclusiveMinimum", "minLength", "minItems"}
HIGHEST = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}


def names():
    """Commands, settings and functions. Each line is a way to call them that must go on working."""
    settings = (f"TACTFUL_{name.upper()}" for name in Settings.model_fields)
    public = (
        line
        for module in (client, igw)
        for name in module.__all__
        for line in _calls(f"{module.__name__}.{name}", getattr(module, name))
    )
    return sorted([*_commands("tactful", typer.main.get_command(cli.app())), *settings, *public])


def _commands(path, command):
    needed = [each.opts[0] for each in command.params if each.required]
    yield " ".join([path, *(f"<{name}>" for name in needed)])
    for each in command.params:
        yield from (f"{path} {flag}" for flag in each.opts + each.secondary_opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _calls(path, thing):
    is_class = inspect.isclass(thing)
    if inspect.isfunction(function := thing.__init__ if is_class else thing):
        every = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
        yield f"{path}({', '.join(p.name for p in every if p.default is p.empty)})"
        for place, each in enumerate(every):
            yield f"{path}: {each.name}" + (
                "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
            )
    else:
        yield path
    if is_class and not issubclass(thing, Exception):
        for name, member in inspect.getmembers(thing):
            if not name.startswith("_"):
                yield from _calls(f"{path}.{name}", member)


def api_breaks(old, new):
    """Requests may only be allowed more, and answers may only have more."""
    yield from _breaks(_inline(old["paths"], old), _inline(new["paths"], new), "")


def _inline(node, document):
    if isinstance(node, list):
        return [_inline(each, document) for each in node]
    if not isinstance(node, dict):
        return node
    own = {key: _inline(value, document) for key, value in node.items() if key != "$ref"}
    if isinstance(listed := own.get("parameters"), list):
        needed = [each["name"] for each in listed if each.get("required")]
        own["parameters"] = {"properties": {p["name"]: p["schema"] for p in listed}}
        own["parameters"]["required"] = needed
    elif "responses" in own:
        own["parameters"] = {"properties": {}, "required": []}
    if "$ref" in node:
        own |= _inline(document["components"]["schemas"][node["$ref"].split("/")[-1]], document)
    return own


def _breaks(old, new, at):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new:
            yield f"{at} was {old}, and is {new}"
        return
    keywords, answer = not at.endswith(" properties"), " responses " in at
    for key in sorted(old.keys() | new.keys()):
        was, now, here = old.get(key), new.get(key), f"{at} {key}"
        if not keywords or key not in {*PROSE, *LOWEST, *HIGHEST, "required", "enum", *UNIONS}:
            if key in old:
                yield from _breaks(was, now, here) if key in new else [f"{here} is gone"]
        elif not _keeps(key, was, now, answer, here):
            yield f"{here} was {was}, and is {now}"


def _keeps(key, was, now, answer, at):
    if key in PROSE or was == now:
        return True
    if key == "required":
        if True in (was, now):  # of a whole body
            return not now
        return set(was or ()) <= set(now or ()) if answer else set(now or ()) <= set(was or ())
    if was is None or now is None:
        return (was is None) == answer
    if key in UNIONS:
        kept = all(any(not list(_breaks(a, b, at)) for b in now) for a in was)
        return kept and (len(now) == len(was) or not answer)
    if key == "enum":
        return set(was) <= set(now)
    return (now < was) == ((key in LOWEST) != answer)
