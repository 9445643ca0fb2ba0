"""The reference pages on settings and on the API agree with the code."""

import re
from pathlib import Path

import pytest

from tactful.policies import recipes
from tactful.settings import Settings
from tactful_service.schemas import site
from tests.support import ROOT

SETTINGS, API = ((ROOT / f"docs/reference/{name}.md").read_text() for name in ("settings", "api"))
ROWS = re.findall(r"^\| `TACTFUL_(\w+)` \|(.*)\|$", SETTINGS, re.MULTILINE)
CELLS = {name.lower(): [cell.strip() for cell in rest.split("|")] for name, rest in ROWS}
# These are the policies that use a setting, in the page's order, where not all of them do.
USERS = dict.fromkeys(("prior_variance", "noise_variance"), ("diag-la", "last-la"))
USERS["prior_scale"] = ("epinet",)


def stated(name, cell):
    """Return the values in a cell, read as the setting's variable would be."""
    return [getattr(Settings(**{name: value}), name) for value in re.findall("`(.*?)`", cell)]


def used(name, **more):
    """Return the values that the fine-tuning policies take, on a CPU and then on a GPU."""
    settings = [Settings(policy=policy, **more) for policy in USERS.get(name, ["greedy"])]
    values = (
        recipes.resolve(each, device)[name] for each in settings for device in ("cpu", "cuda")
    )
    return list(dict.fromkeys(values))


def test_each_setting_has_one_row_and_no_other_is_named():
    assert sorted(name.lower() for name, _ in ROWS) == sorted(Settings.model_fields)
    assert {name.lower() for name in re.findall(r"TACTFUL_(\w+)", SETTINGS + API)} <= CELLS.keys()


@pytest.mark.parametrize("name", Settings.model_fields)
def test_the_page_has_the_default(name):
    default = Settings.model_fields[name].get_default(call_default_factory=True)
    cell = CELLS[name][0]
    if name in recipes.PAPER:
        assert stated(name, cell) == used(name)
        assert stated(name, CELLS[name][1]) == used(name, preset="paper")
    elif name == "gamma":
        assert stated(name, cell) == [recipes.generating(Settings())[name]]
    elif isinstance(default, Path):
        assert cell == f"the user's {name.removesuffix('_dir')} folder"
    elif default in (None, ""):
        assert cell == "unset"
    else:
        assert stated(name, cell) == [default]


@pytest.mark.parametrize("schema", [site.CommentIn, site.DecisionOut, site.ModelOut])
def test_the_api_page_has_a_row_for_each_field(schema):
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", API, re.MULTILINE))
    assert set(schema.model_fields) <= set(re.findall(r"`(\w+)`", first_cells))
