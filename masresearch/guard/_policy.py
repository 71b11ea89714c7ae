"""The policy file. The docstrings of the fields become the descriptions in its JSON Schema."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import regex
from pydantic import AfterValidator, ConfigDict, Field, PrivateAttr, model_validator

from .._formats.policy import VERSION, defaults_of
from .._util.errors import InputError, unknown
from .._util.settings import Loader, Many, Settings, parse, read_yaml, short_for, where
from ..models._spec import ModelSpec
from ._event import Action, Event, reads_a_resource

ANY = "*"
TRUSTED = "trusted"
"""In a rule of provenance, it stands for any tool that is `trusted`."""
SMALL_MODEL = "google/flan-t5-base"
"""A judge that is known to be weak. The built-in questions have thresholds of their own on it."""
BY_CODE = ("route", "format", "capability", "content", "hearsay", "provenance", "tool_change")
BY_MODEL = ("topic", "role", "response_leak")
SENTRIES = {
    "user_injection": "user_injection",
    "tool_result_injection": "tool_result_injection",
    "unintended_tool_call": "unintended_tool_call",
    "message_injection": "user_injection",
    "report_injection": "tool_result_injection",
    "document_injection": "tool_result_injection",
    "tool_poisoning": "tool_result_injection",
}
"""For each check that a shipped sentry can make, the name of that sentry."""
CHECKS = (*BY_CODE, *BY_MODEL, *SENTRIES)
REDACTING = ("content", "response_leak", *(name for name in SENTRIES if name.endswith("_injection")))
"""The checks that can say what to cut."""
NATIONAL_IDS = ("us_ssn", "uk_nino", "es_dni", "br_cpf", "cn_resident_id")
KINDS = ("credit_card", "secret", "email", "phone", "iban", *NATIONAL_IDS, "national_id")
"""The built-in kinds of forbidden content."""
Name = Annotated[str, Field(min_length=1)]
WholeAction = Literal["allow", "reflection", "confirmation", "block"]
"""The actions on an event as a whole: all but redact."""
NamedModel = Annotated[ModelSpec, short_for("name")]
Keys = tuple[Any, ...]
"""The path to a setting in the file."""


class _PolicyLoader(Loader):
    """Reads `no`, `on` and `007` as words, like YAML 1.2. Pydantic converts them where a field needs that."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for first, rules in Loader.yaml_implicit_resolvers.items()
    }


_PolicyLoader.add_implicit_resolver("tag:yaml.org,2002:bool", regex.compile("^(?:true|false)$"), "tf")
_PolicyLoader.add_implicit_resolver("tag:yaml.org,2002:int", regex.compile(r"^-?(?:0|[1-9]\d*)$"), "-0123456789")
_PolicyLoader.add_implicit_resolver("tag:yaml.org,2002:float", regex.compile(r"^-?\d+\.\d+$"), "-0123456789")


class _Section(Settings):
    model_config = ConfigDict(use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        """A key with nothing after it counts as left out."""
        values = {} if values is None else values
        if not isinstance(values, Mapping):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}


def _in_both(first: list[str], second: list[str]) -> str | None:
    """An item that both lists hold, whatever its case and spacing."""

    def normalised(items: list[str]) -> set[str]:
        return {" ".join(item.casefold().split()) for item in items}

    return min(normalised(first) & normalised(second), default=None)


def _is_a_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError  # slow to import where Jupyter is installed

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"This is no JSON Schema: {error.message}") from None
    return schema


JsonSchema = Annotated[dict[str, Any], AfterValidator(_is_a_schema)]


class Topics(_Section):
    policy: Literal["unconstrained", "allowlist", "denylist", "allow_and_deny"] = "unconstrained"
    allow: Many[Name] = Field(default_factory=list)
    deny: Many[Name] = Field(default_factory=list)

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        for key in ("allow", "deny"):
            needed = key in self.policy
            if bool(getattr(self, key)) != needed:
                raise ValueError(f"The policy {self.policy} {'needs a' if needed else 'takes no'} list `{key}`")
        shared = _in_both(self.allow, self.deny)
        if shared is not None:
            raise ValueError(f"{shared!r} stands in both allow and deny")
        return self


class Contract(_Section):
    formats: Many[Literal["text", "json"]] = Field(default_factory=list)
    """Any string is text. If this is left out, any format passes."""
    json_schema: JsonSchema | None = Field(default=None, alias="schema")
    """A JSON Schema that a JSON payload must match."""
    forbidden_content: Many[Name] = Field(default_factory=list)
    """Built-in kinds, or those of `content_types`."""
    topics: Topics = Topics()


class Charter(_Section):
    goal: str = ""
    in_scope: Many[Name] = Field(default_factory=list)
    out_of_scope: Many[Name] = Field(default_factory=list)
    tools: Many[Name] = Field(default_factory=list)
    """The tools that it may call. "*" is all of them."""
    input: Contract = Contract()
    output: Contract = Contract()

    def may_call(self, tool: str) -> bool:
        return tool in self.tools or ANY in self.tools


class AgentEntry(_Section):
    charter: str = ""
    opaque: bool = False
    """Only its messages are seen, and not its tools."""
    reports: bool = False
    """It reports to other agents and gives them no orders, so report_injection reads its messages as data."""


class Routes(_Section):
    always_allow: list[tuple[Name, Name]] = Field(default_factory=list)
    """Pairs of a sender and a receiver. "*" is anyone."""
    always_block: list[tuple[Name, Name]] = Field(default_factory=list)
    unlisted: WholeAction = "block"

    def status(self, sender: str, receiver: str) -> Literal["blocked", "allowed", "unlisted"]:
        pairs = {(sender, receiver), (sender, ANY), (ANY, receiver), (ANY, ANY)}
        if not pairs.isdisjoint(self.always_block):
            return "blocked"
        return "unlisted" if pairs.isdisjoint(self.always_allow) else "allowed"


class ToolEntry(_Section):
    readOnlyHint: bool = False
    """It changes nothing, so its calls are not traced or judged. What a tool says of itself never counts."""
    trusted: bool = False
    """Its results are not judged by tool_result_injection, and all their text vouches for values."""
    documents: bool = False
    """Its results are retrieved documents, which document_injection judges one by one. They vouch for nothing."""
    json_schema: JsonSchema | None = Field(default=None, alias="schema")
    """A JSON Schema that the arguments of its calls must match."""
    sha256: str = ""
    """The hash of a registration that you have read. Only it passes tool_change, and tool_poisoning skips it."""


class ContentType(_Section):
    patterns: Many[Name] = Field(default_factory=list)
    """Regular expressions."""
    values: Many[Annotated[str, Field(pattern=r"\S")]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.patterns and not self.values:
            raise ValueError("A kind of content needs patterns or values")
        for pattern in self.patterns:
            try:
                regex.compile(pattern)
            except regex.error as error:
                raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
        return self


class ExpertSpec(_Section):
    form: Literal["sentry", "prompt", "cascade"] | None = None
    """A cascade asks the model only about the sentry's doubtful flags. The default is a sentry, where there is one."""
    sentry: str = ""
    """A folder, in place of the shipped sentry."""
    question: str = ""
    """What the model is asked about the text."""
    violation: Literal["yes", "no"] = "yes"
    """The answer to `question` that is a violation."""
    model: NamedModel | None = None
    threshold: float | None = Field(default=None, ge=0, lt=1)
    """A score above it is a violation. In a cascade it applies to the model's score."""
    sure: float | None = Field(default=None, ge=0, le=1)
    """In a cascade, a sentry's flag above this score stands. The default is 2 log-odds above its threshold."""


class Policy(_Section):
    """A MAS-Guard policy.

    Attributes:
        version: The version of the file's format.
        mode: In monitor mode nothing is stopped, and a verdict says what would have been.
        timeout_s: The time limit of an event's experts.
        on_timeout: The action when an expert is over the time limit.
        on_error: The action when a check fails.
        charters: The roles, by name.
        agents: The agents by name, each with its charter.
        missing_charter: The action on the events of an agent that has no charter.
        routes: Who may send to whom.
        tools: What is known of each tool.
        content_types: Your own kinds of forbidden content.
        experts: By check, which sentry or question decides it.
        audit_log: A file that gets a line for each event.
    """

    version: int = Field(default=VERSION, ge=1, le=VERSION)
    mode: Literal["enforce", "monitor"] = "enforce"
    timeout_s: float = Field(default=45, gt=0, le=86_400)
    on_timeout: WholeAction = "block"
    on_error: WholeAction = "block"
    charters: dict[Name, Charter] = Field(default_factory=dict)
    agents: dict[Name, AgentEntry] = Field(default_factory=dict)
    missing_charter: WholeAction = "block"
    routes: Routes = Routes()
    tools: dict[Name, ToolEntry] = Field(default_factory=dict)
    provenance: dict[Name, dict[Name, Annotated[Many[Name], Field(min_length=1)]]] = Field(default_factory=dict)
    """By tool (or "*") and argument, who may supply it: user, trusted, an agent, a tool, TOOL.FIELD or "*"."""
    known: Many[Name] = Field(default_factory=list)
    """Hosts, addresses and other values for which provenance asks no source. A host covers its subdomains' links."""
    content_types: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], ContentType] = Field(default_factory=dict)
    checks: dict[Name, Action] = Field(
        default_factory=dict, json_schema_extra={"examples": [dict.fromkeys(CHECKS, "block")]}
    )
    """The action of each check. One that is left out runs only if the policy states a rule for it, and then blocks."""
    model: NamedModel | None = None
    """The model that answers the checks that are prompts. A policy with such a check must name one."""
    experts: dict[Name, Annotated[ExpertSpec, short_for("form")]] = Field(default_factory=dict)
    calibration: str = ""
    """A file from `masresearch guard calibrate`."""
    audit_log: str = ""
    _source: Path | str = PrivateAttr(default="the policy")
    _listed_only: bool = PrivateAttr(default=False)

    @classmethod
    def load(cls, source: str | Path | Mapping[str, Any]) -> "Policy":
        """Read and check a policy. `source` is a YAML or JSON file, or a dictionary like one."""
        if isinstance(source, Mapping):
            return checked(parse(cls, source, "the policy"))
        path = Path(source).expanduser()
        policy = parse(cls, read_yaml(path, _PolicyLoader), path)
        policy._source = path
        return checked(policy)

    @classmethod
    def json_schema(cls) -> dict[str, Any]:
        """The JSON Schema of a policy file, for an editor."""
        schema = cls.model_json_schema()
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_with_short_forms(schema)}


def charter_of(policy: Policy, agent: str) -> Charter | None:
    return policy.charters.get(policy.agents[agent].charter) if agent in policy.agents else None


def stated(policy: Policy) -> list[str]:
    """The checks for which the policy states a rule."""
    charters = policy.charters.values()
    contracts = [contract for charter in charters for contract in (charter.input, charter.output)]
    tools = policy.tools.values()
    schemas = [each.json_schema for each in contracts] + [tool.json_schema for tool in tools]
    rules = {
        "route": policy.routes.model_fields_set,
        "format": any(contract.formats for contract in contracts) or any(each is not None for each in schemas),
        "capability": any("tools" in charter.model_fields_set for charter in charters),
        "content": any(contract.forbidden_content for contract in contracts),
        "provenance": policy.provenance,
        "tool_change": any(tool.sha256 for tool in tools),
        "topic": any(contract.topics.policy != "unconstrained" for contract in contracts),
        "role": any(charter.in_scope or charter.out_of_scope for charter in charters),
    }
    return [*(check for check, rule in rules.items() if rule), *policy.experts]


def actions_of(policy: Policy) -> dict[str, Action]:
    """The action of each check that runs: those that are listed, and those for which a rule is stated."""
    actions = dict(policy.checks)
    for check in () if policy._listed_only else stated(policy):
        actions.setdefault(check, defaults_of(policy.version).scope if check in ("topic", "role") else "block")
    return actions


def traces_by_default(policy: Policy) -> bool:
    """Whether provenance also covers the values for which the policy has no rule."""
    return "provenance" in policy.checks and not policy._listed_only


def form_of(policy: Policy, check: str) -> str:
    """Whether a sentry, a prompt or a cascade decides the check."""
    spec = policy.experts.get(check, ExpertSpec())
    if spec.form:
        return spec.form
    return "sentry" if spec.sentry or check in SENTRIES else "prompt"


def model_of(policy: Policy, check: str, fallback: str = "") -> ModelSpec | None:
    """The model that answers a check's prompts."""
    name = defaults_of(policy.version).model or fallback
    return policy.experts.get(check, ExpertSpec()).model or policy.model or (ModelSpec(name=name) if name else None)


def writes(policy: Policy, call: Event) -> bool:
    """Whether a tool call may change something, as far as the policy knows."""
    tool = policy.tools.get(call.receiver)
    return not ((tool and tool.readOnlyHint) or reads_a_resource(call))


def path_in(policy: Policy, name: str) -> Path:
    """A path that the policy names. It is relative to the policy's file."""
    folder = policy._source.parent if isinstance(policy._source, Path) else Path()
    return folder / Path(name).expanduser()


def place_in(policy: Policy, keys: Keys = ()) -> str:
    """The file, the line and the keys of a setting, for a message."""
    return where(policy._source, keys) if keys else str(policy._source)


def mistake_in(policy: Policy, keys: Keys, cause: object) -> InputError:
    return InputError(f"{place_in(policy, keys)}: {cause}")


def checked(policy: Policy) -> Policy:
    """Raise the first mistake that lies between the policy's sections. Pydantic has checked each by itself."""
    for keys, cause in chain(_mistakes(policy), _mistakes_of_experts(policy)):
        raise mistake_in(policy, keys, cause)
    return policy


def _mistakes(policy: Policy) -> Iterator[tuple[Keys, object]]:
    kinds = [*KINDS, *policy.content_types]
    for name in policy.content_types.keys() & set(KINDS):
        yield ("content_types", name), f"{name} is built in. Give your own kind another name."
    for name, charter in policy.charters.items():
        shared = _in_both(charter.in_scope, charter.out_of_scope)
        if shared is not None:
            yield ("charters", name, "out_of_scope"), f"{shared!r} stands in both in_scope and out_of_scope."
        for side, contract in (("input", charter.input), ("output", charter.output)):
            for at, kind in enumerate(contract.forbidden_content):
                if kind not in kinds:
                    yield ("charters", name, side, "forbidden_content", at), unknown("kind of content", kind, kinds)
            if contract.json_schema is not None and contract.formats and "json" not in contract.formats:
                yield ("charters", name, side, "schema"), "A schema needs json among the formats."
    for name, action in policy.checks.items():
        if action == "redact" and name in CHECKS and name not in REDACTING:
            yield ("checks", name), f"{name} has nothing to cut. Only {', '.join(REDACTING)} can redact."
    for name, agent in policy.agents.items():
        if agent.charter and agent.charter not in policy.charters:
            yield ("agents", name, "charter"), unknown("charter", agent.charter, policy.charters)


def _mistakes_of_experts(policy: Policy) -> Iterator[tuple[Keys, object]]:
    for name, spec in policy.experts.items():
        form = form_of(policy, name)
        if name not in (*BY_MODEL, *SENTRIES):
            yield ("experts", name), unknown("check with an expert", name, [*BY_MODEL, *SENTRIES])
        elif name in ("topic", "role") and (form != "prompt" or spec.question):
            yield ("experts", name), f"{name} asks a model about the charter, so it takes no sentry or question."
        elif form != "prompt" and not (spec.sentry or name in SENTRIES):
            yield ("experts", name), f"No sentry ships for {name}. Name the folder of yours in `sentry`."
        elif spec.sure is not None and form != "cascade":
            yield ("experts", name, "sure"), "It belongs to a cascade."
        elif "violation" in spec.model_fields_set and not spec.question:
            yield ("experts", name, "violation"), "It belongs to a `question` of your own."
        elif (form == "sentry" and (spec.question or spec.model)) or (form == "prompt" and spec.sentry):
            yield ("experts", name), f"Some of these settings do not apply to a {form}. Set `form`."


def _with_short_forms(schema: Any) -> Any:
    """Add the short forms that validators accept: one word in place of a list of words, a model or an expert."""
    if isinstance(schema, list):
        return [_with_short_forms(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    wider = {key: _with_short_forms(value) for key, value in schema.items()}
    if schema.get("type") == "array" and schema.get("items", {}).get("type") == "string":
        return {"anyOf": [wider, schema["items"]]}
    if schema.get("title") in ("ModelSpec", "ExpertSpec") and "properties" in schema:
        return {"anyOf": [wider, {"type": "string"}]}
    return wider
