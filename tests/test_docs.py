"""The manual covers the whole public surface."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from kerneldrift.jobs.cli import kerneldrift
from kerneldrift.jobs.config.sections import Config, load_config
from kerneldrift.schema.judge.rules import RULES
from tests.test_dashboard import site

ROOT = Path(__file__).parent.parent


def doc(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {k for name, f in kind.model_fields.items() for k in (name, *keys_of(f.annotation))}
    return {key for argument in get_args(kind) for key in keys_of(argument)}


@pytest.mark.parametrize("name", kerneldrift.list_commands(None))
def test_each_command_and_option_has_help_and_a_row(name):
    command = kerneldrift.get_command(None, name)
    row = re.search(rf"^\| `{name}\b.*", doc("commands.md"), re.MULTILINE)[0]
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    assert command.help and all(option.help and option.opts[0] in row for option in options)


def test_each_configuration_key_and_rule_is_described():
    assert {
        key
        for key in keys_of(Config)
        if not re.search(rf"[`.\[]{key}[`.\] ]", doc("configuration.md"))
    } == set()
    assert all(f"`{rule}`" in doc("events.md") for rule in RULES)


def test_each_route_is_described(workspace):
    workspace.configure()
    with site(workspace) as client:
        routes = [rule.rule for rule in client.application.url_map.iter_rules()]
    starts = {route.removeprefix("/api/v1").partition("<")[0] for route in routes}
    assert {s for s in starts if s not in doc("dashboard.md")} == {"/static/", "/plotly.min.js"}


def test_examples_load_and_links_lead_somewhere(tmp_path):
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        text = page.read_text("utf-8")
        for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
            (tmp_path / "example.toml").write_text(example, "utf-8")
            assert load_config(tmp_path / "example.toml").model_fields_set
        for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_demo_takes_clang_19_to_23():
    releases = load_config(ROOT / "jobs/config/demo.toml").tracks["releases"].releases
    assert [release.clang[:2] for release in releases] == ["19", "20", "21", "22", "23"]
