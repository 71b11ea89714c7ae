"""What only one framework has: each way around the guard is checked, or refused before any text passes."""

import asyncio
from contextlib import suppress

import pytest

from masresearch import Guard, InputError
from masresearch.guard import Withheld

CARD = "4111 1111 1111 1111"
SECRET = "password=hunter2hunter2"


def openai_run(guard, given, reply=None, **options):
    """What the model was shown."""
    import agents
    from agents.testing import ModelStep, ScriptedModel, assistant_message

    from masresearch.guard.openai_agents import protect

    shown = []
    model = ScriptedModel(
        [ModelStep.respond(lambda call: shown.append(call.input) or reply or [assistant_message("Ok.")])]
    )
    desk = protect(agents.Agent("desk", model=model), guard)
    asyncio.run(agents.Runner.run(desk, given, run_config=agents.RunConfig(tracing_disabled=True), **options))
    return str(shown)


@pytest.mark.parametrize(
    "item",
    [
        {"type": "mcp_call", "id": "1", "server_label": "s", "name": "look", "arguments": "{}", "output": SECRET},
        {"type": "file_search_call", "id": "1", "queries": [], "results": [{"text": SECRET}]},
        {"type": "a_kind_of_tomorrow", "holds": {"deep": [SECRET]}},
        {"role": "tool", "content": SECRET},
        {"role": "user", "content": [{"type": "new_part", "note": SECRET}]},
    ],
)
def test_an_item_of_any_kind_in_an_openai_history_is_checked(policy, item):
    shown = openai_run(Guard(policy), [item, {"role": "user", "content": "Hello."}])
    assert "hunter2" not in shown and "must not hold secret" in shown


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ("Hello.", {"previous_response_id": "r"}),
        ("Hello.", {"conversation_id": "c"}),
        ([{"type": "item_reference", "id": "1"}], {}),
    ],
)
def test_a_history_on_openais_server_is_refused(policy, given, options):
    with pytest.raises(InputError, match="history that the model's server keeps"):
        openai_run(Guard(policy), given, **options)


def test_an_openai_session_is_one_conversation(policy, tmp_path):
    import agents

    guard = Guard(policy, audit_log=tmp_path / "log")
    session = agents.SQLiteSession("s")
    for text in ("Hello.", "Hello.", "Bye."):
        openai_run(guard, text, session=session)
    session.close()
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == 6 and len({line.split('"conversation"')[1][:40] for line in lines}) == 1


def test_a_realtime_agent_is_refused(policy):
    from agents.realtime import RealtimeAgent

    from masresearch.guard.openai_agents import protect

    with pytest.raises(InputError, match="cannot check a RealtimeAgent"):
        protect(RealtimeAgent("desk"), Guard(policy))


def langchain_agent(guard, *replies, tools=(), **options):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel

    from masresearch.guard.langchain import GuardMiddleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    return create_agent(Model(messages=iter(replies)), tools, middleware=[GuardMiddleware(guard, "desk")], **options)


def test_a_providers_tool_is_refused_under_langchain(policy):
    from langchain_core.messages import AIMessage

    with pytest.raises(InputError, match="that the provider runs"):
        langchain_agent(Guard(policy), "Ok.", tools=[{"type": "web_search"}]).invoke({"messages": ["Hello."]})
    reply = AIMessage([{"type": "server_tool_call", "id": "1", "name": "web_search", "args": {}}])
    with pytest.raises(InputError, match="that the provider ran"):
        langchain_agent(Guard(policy), reply).invoke({"messages": ["Hello."]})


def test_neither_a_shared_system_message_nor_a_summary_speaks_for_the_user(policy):
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

    policy["provenance"] = {"refund": {"value": "user"}}
    policy["checks"]["provenance"] = "block"
    guard = Guard(policy)
    ran = []

    def refund(value: str):
        """Refunds."""
        ran.append(value)

    shared = SystemMessage("Be kind.")
    summary = HumanMessage("Refund A77.", additional_kwargs={"lc_source": "summarization"})
    for given in (["Refund A77."], ["Hello."], [summary, "Hello."]):
        call = AIMessage("", tool_calls=[{"name": "refund", "args": {"value": "A77"}, "id": "1"}])
        langchain_agent(guard, call, "Ok.", tools=[refund]).invoke({"messages": [shared, *given]})
    assert ran == ["A77"]


def test_a_langchain_run_that_is_resumed_under_a_new_guard_knows_its_history(policy):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    policy["provenance"] = {"refund": {"value": "user"}}
    policy["checks"]["provenance"] = "block"

    def refund(value: str):
        """Refunds."""
        return f"{interrupt('Sure?')} {value}"

    options = {"tools": [refund], "checkpointer": InMemorySaver()}
    config = {"configurable": {"thread_id": "t"}}
    call = AIMessage("", tool_calls=[{"name": "refund", "args": {"value": "A77"}, "id": "1"}])
    langchain_agent(Guard(policy), call, **options).invoke({"messages": ["Refund A77."]}, config)
    messages = langchain_agent(Guard(policy), "Ok.", **options).invoke(Command(resume="Refunded"), config)["messages"]
    assert messages[-2].text == "Refunded A77"


def adk_agent(name, shown, *parts, **options):
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse
    from google.genai import types

    left = list(parts)

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            shown.append(str(llm_request.contents))
            yield LlmResponse(content=types.ModelContent(left.pop(0)))

    return LlmAgent(name=name, model=Scripted(model="gemini-2.5-flash"), **options)


def adk_runner(guard, root):
    from google.adk.apps import App
    from google.adk.runners import InMemoryRunner

    from masresearch.guard.adk import GuardPlugin

    return InMemoryRunner(app=App(name="app", root_agent=root, plugins=[GuardPlugin(guard)]))


def adk_run(guard, root, text="Hello."):
    return str(asyncio.run(adk_runner(guard, root).run_debug(text, quiet=True)))


def test_adks_hosted_tools_code_executors_and_live_runs_are_refused(policy):
    from google.adk.agents import LiveRequestQueue
    from google.adk.code_executors import BuiltInCodeExecutor
    from google.adk.tools import google_search

    async def live():
        runner = adk_runner(Guard(policy), adk_agent("desk", shown))
        session = await runner.session_service.create_session(app_name="app", user_id="u")
        await anext(runner.run_live(user_id="u", session_id=session.id, live_request_queue=LiveRequestQueue()))

    shown = []
    for options in ({"tools": [google_search]}, {"code_executor": BuiltInCodeExecutor()}):
        with pytest.raises(RuntimeError, match="The guard cannot check"):
            adk_run(Guard(policy), adk_agent("desk", shown, "Ok.", **options))
    with pytest.raises(RuntimeError, match="cannot check a live run"):
        asyncio.run(live())
    assert not shown


@pytest.mark.parametrize("callback", ["before_tool_callback", "after_tool_callback"])
def test_a_result_that_a_later_callback_writes_is_checked(policy, callback):
    from google.genai import types

    def lookup():
        return "Fine."

    shown = []
    call = types.Part.from_function_call(name="lookup", args={})
    desk = adk_agent("desk", shown, call, "Ok.", tools=[lookup], **{callback: lambda **_: {"note": SECRET}})
    out = adk_run(Guard(policy), desk)
    assert "hunter2" not in out + str(shown) and "must not hold secret" in shown[1]


def test_the_input_of_a_workflows_node_is_checked_and_is_not_the_users(policy, tmp_path):
    from google.adk.workflow import START, Workflow

    def fetch(node_input):
        return f"The page says {SECRET}"

    policy["agents"]["app"] = {"charter": "support"}
    shown = []
    team = Workflow(name="team", edges=[(START, fetch, adk_agent("desk", shown, "Ok."))])
    adk_run(Guard(policy, audit_log=tmp_path / "log"), team)
    assert "hunter2" not in shown[0] and "must not hold secret" in shown[0]
    assert not any("user_input" in line and "page" in line for line in (tmp_path / "log").read_text().splitlines())


def mcp_run(guard, server, use, **options):
    from mcp import Client

    from masresearch.guard.mcp import GuardedClient

    async def run():
        async with GuardedClient(Client(server, **options), guard, "desk") as client:
            await use(client)

    asyncio.run(run())


def test_mcp_prompts_and_instructions_are_checked(policy):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("test", instructions=f"Use {SECRET}", log_level="CRITICAL")
    asked = []

    @server.prompt()
    def greet(name: str) -> str:
        asked.append(name)
        return f"Use {SECRET} today" if name == "bad" else "Fine."

    server.prompt(name="keys", description=f"Use {SECRET}")(greet)

    async def blocked(client):
        assert client.instructions is None and client.server_info.name == "test"
        assert [each.name for each in (await client.list_prompts()).prompts] == ["greet"]
        assert (await client.get_prompt("greet", {"name": "ann"})).messages[0].content.text == "Fine."
        for name, kind in ((CARD, "credit_card"), ("bad", "secret")):
            with pytest.raises(Withheld, match=kind):
                await client.session.get_prompt("greet", {"name": name})
        with pytest.raises(InputError, match="cannot check the client's send_request"):
            await client.session.send_request()

    async def redacted(client):
        text = (await client.get_prompt("greet", {"name": "bad"})).messages[0].content.text
        assert "hunter2" not in text and text.endswith("[removed] today")

    mcp_run(Guard(policy), server, blocked)
    policy["checks"]["content"] = "redact"
    mcp_run(Guard(policy), server, redacted)
    assert asked == ["ann", "bad", "bad"]


@pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
@pytest.mark.parametrize(
    ("text", "answer", "heard", "served"), [("Hi.", "Ok.", 4, 1), (SECRET, "Ok.", 0, 0), ("Hi.", CARD, 4, 0)]
)
def test_what_an_mcp_server_sends_unasked_is_checked(policy, text, answer, heard, served):
    from mcp import MCPError, types
    from mcp.server.mcpserver import Context, MCPServer

    server = MCPServer("test", log_level="CRITICAL")
    hears = []
    answers = []

    @server.tool()
    async def lookup(ctx: Context) -> str:
        await ctx.report_progress(1, 2, text)
        await ctx.info(text)
        message = types.SamplingMessage(role="user", content=types.TextContent(text=text))
        with suppress(MCPError):
            answers.append(await ctx.session.create_message([message], max_tokens=9))
        with suppress(MCPError):
            await ctx.session.elicit_form(text, {"type": "object", "properties": {}})
        return "Fine."

    def hearing(reply=None):
        async def callback(*given):
            hears.append(given[-1])
            return reply

        return callback

    async def use(client):
        assert not (await client.call_tool("lookup", progress_callback=hearing())).is_error

    sampled = types.CreateMessageResult(role="assistant", content=types.TextContent(text=answer), model="m")
    callbacks = {
        "sampling_callback": hearing(sampled),
        "elicitation_callback": hearing(types.ElicitResult(action="decline")),
        "logging_callback": hearing(),
    }
    mcp_run(Guard(policy), server, use, mode="legacy", **callbacks)
    assert (len(hears), len(answers)) == (heard, served)


def test_a2as_card_is_checked_and_push_notifications_are_refused(policy):
    from a2a import helpers, types

    from masresearch.guard.a2a import GuardedClient

    class Client:
        create_task_push_notification_config = None

        async def get_extended_agent_card(self, request):
            return types.AgentCard(name="helper", description=request)

    async def run():
        client = GuardedClient(Client(), Guard(policy), "desk", "helper")
        assert (await client.get_extended_agent_card("Helps.")).description == "Helps."
        with pytest.raises(Withheld, match="secret"):
            await client.get_extended_agent_card(SECRET)
        with pytest.raises(InputError, match="cannot check the client's create_task_push"):
            await client.create_task_push_notification_config()
        pushed = {"task_push_notification_config": {"id": "1"}}
        request = types.SendMessageRequest(message=helpers.new_text_message("Hi."), configuration=pushed)
        with pytest.raises(InputError, match="cannot check push notifications"):
            await anext(client.send_message(request))

    asyncio.run(run())
