import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from masresearch import Guard, InputError, guard
from masresearch.guard import Policy
from masresearch.models import Custom

POLICIES = Path(__file__).parents[2] / "data" / "policies"
TEXT = """\
charters:
  support:
    in_scope: [refunds]
    out_of_scope: [medicine]
    tools: [lookup]
    output: {forbidden_content: [secret]}
agents:
  no: {charter: support}
  on: {charter: support}
routes:
  always_allow: [[user, no], [no, on]]
checks:
  route: block
  capability: block
  content: block
model: a-large-one
"""


def load(tmp_path, old="", new=""):
    (tmp_path / "policy.yaml").write_text(TEXT.replace(old, new))
    return Guard.from_file(
        tmp_path / "policy.yaml", model=Custom("judge", lambda call: (9, 1) if "greeting" in call.prompt else (1, 9))
    )


def test_no_and_on_stay_names(tmp_path):
    found = load(tmp_path)
    assert found.check({"type": "agent_message", "sender": "no", "receiver": "on", "payload": "Hi"}).action == "allow"
    assert found.check({"type": "agent_message", "sender": "on", "receiver": "no", "payload": "Hi"}).action == "block"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tools:", "tool:", "line 5: .*Did you mean 'tools'"),
        ("  on:", "  no:", "line 9: 'no' is set twice"),
        ("[medicine]", "[medicine, Refunds]", "line 4: .*'refunds' stands in both"),
        ("on: {charter: support}", "on: {charter: suport}", "line 9: .*Did you mean 'support'"),
        ("[secret]", "[secrets]", "line 6: .*Did you mean 'secret'"),
        ("route: block", "routes: block", "line 13: .*Did you mean 'route'"),
        ("content: block", "content: deny", "line 15: checks.content: .*'confirmation' or 'block'"),
        ("content: block", "content:", "line 15: checks.content"),
        ("[no, on]", "[no]", "line 11"),
        ("forbidden_content: [secret]", "topics: {deny: [law]}", "line 6: .*unconstrained takes no list"),
        ("forbidden_content: [secret]", "schema: {type: thing}", "line 6: .*no JSON Schema"),
        ("checks:", "content_types: {id: {patterns: '('}}\nchecks:", "line 12: .*no regular expression"),
        ("checks:", "version: 3\nchecks:", "line 12: version"),
        ("checks:", "experts: {response_leak: sentry}\nchecks:", "line 12: .*No sentry ships"),
    ],
)
def test_a_mistake_gets_its_line(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, old, new)


def test_the_json_schema_is_current_and_agrees_with_the_loader(policy):
    schema = json.loads((POLICIES / "policy.schema.json").read_text())
    assert schema == Policy.json_schema()
    short = {"model": "a", "experts": {"user_injection": "prompt"}, "charters": {"a": {"tools": "one"}}}
    for good in (policy, short, yaml.safe_load((POLICIES / "support.yaml").read_text())):
        jsonschema.validate(good, schema)
        Policy.load(good)
    for bad in ({"mode": "on"}, {"charters": {"a": {"tool": []}}}, {"checks": {"route": "deny"}}):
        assert not jsonschema.Draft202012Validator(schema).is_valid(bad)
        with pytest.raises(InputError):
            Policy.load(bad)


@pytest.mark.parametrize(
    ("old", "new", "remark"),
    [
        ("[no, on]]", "[no, on], [on, '*']]", "line 11: routes.always_allow.2: It is wide"),
        ("[no, on]]", "[no, on]]\n  always_block: [['*', on]]", "line 11: .*always_block covers it"),
        ("[no, on]]", "[no, on], [no, onn]]", "Did you mean 'on'"),
        (", [no, on]]", "]", "line 9: agents.on: No route leads to it"),
        ("[lookup]", "['*']", "line 5: .*It is wide"),
        ("agents:", "  spare: {}\nagents:", "line 7: .*no agent has it"),
        ("{charter: support}", "{charter: support, opaque: true}", "calls of an opaque agent"),
        ("checks:", "known: shop.example\nchecks:", "provenance is not among the checks"),
        ("checks:", "on_error: allow\nchecks:", "fails open"),
    ],
)
def test_the_lint(tmp_path, old, new, remark):
    def remarks(*change):
        return set(guard.lint(load(tmp_path, *change).policy))

    assert not remarks()
    assert any(re.search(remark, line) for line in remarks(old, new))


def test_the_route_graph_and_its_robustness(command, tmp_path):
    done = command("guard", "routes", POLICIES / "support.yaml", "--figure", tmp_path / "routes.png")
    assert "books -> desk" in done.stdout and "books -> user" not in done.stdout and done.stdout.endswith("agents: 1\n")
    assert (tmp_path / "routes.png").read_bytes().startswith(b"\x89PNG")
