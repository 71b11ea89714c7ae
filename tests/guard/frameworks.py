"""One way to play a script in each framework's own run loop.

A script is a list of an agent's moves: Call, Say, Ask (an agent as a tool) or HandOff. A driver fills in a `Play`:
what the tools ran, all that a model was shown, and all that reached the caller.
"""

import asyncio
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from masresearch.guard import Withheld


class Call(NamedTuple):
    tool: str
    value: str = "7"


class Say(NamedTuple):
    chunks: tuple[str, ...] = ("Done.",)
    thought: str = ""


class Did(NamedTuple):
    """A call in a history, with its result."""

    call: Call
    result: str


class Ask(NamedTuple):
    text: str = "Help."


class HandOff(NamedTuple):
    pass


class Load(NamedTuple):
    """One of ADK's artifacts, which holds the play's `result`."""

    name: str


@dataclass
class Play:
    script: list
    helper: list = field(default_factory=list)
    text: str = "Hello."
    history: list = field(default_factory=list)
    """What the application hands in before `text`: the user's turns as strings, Say and Did."""
    more: list = field(default_factory=list)
    """The user's later turns."""
    result: object = "Fine."
    """What a tool returns, or raises."""
    description: str = "A tool."
    stream: bool = False
    way: str = ""
    """How a workflow, and not the model, brings the helper in after the desk."""
    ran: list = field(default_factory=list)
    shown: str = ""
    out: str = ""

    def tools(self):
        def make(name):
            def tool(value: str):
                self.ran.append((name, value))
                if isinstance(self.result, Exception):
                    raise self.result
                return self.result

            tool.__name__ = name
            tool.__doc__ = self.description
            return tool

        return [make(name) for name in ("lookup", "refund", "read_file", "wipe")]

    def uses(self, kind):
        return any(isinstance(move, kind) for move in self.script)


def as_call(move, hand_off, ask):
    if isinstance(move, Call):
        return move.tool, {"value": move.value}
    if isinstance(move, Load):
        return "load_artifacts", {"artifact_names": [move.name]}
    return hand_off if isinstance(move, HandOff) else ("helper", {ask: move.text})


def openai_agents(guard, play, **options):
    import agents
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
    from openai.types.responses import ResponseReasoningItem, ResponseTextDeltaEvent

    from masresearch.guard.openai_agents import protect

    class Chunked(ScriptedModel):
        async def stream_response(self, *args, **more):
            async for event in super().stream_response(*args, **more):
                chunks = split.get(event.delta) if isinstance(event, ResponseTextDeltaEvent) else None
                for each in [event.model_copy(update={"delta": chunk}) for chunk in chunks] if chunks else [event]:
                    yield each

    def said(move):
        summary = [{"type": "summary_text", "text": move.thought}]
        thought = [ResponseReasoningItem(id="rs", type="reasoning", summary=summary)] if move.thought else []
        return [*thought, assistant_message("".join(move.chunks))]

    def items(past):
        if isinstance(past, str):
            return [{"role": "user", "content": past}]
        if isinstance(past, Say):
            return [item.model_dump(exclude_unset=True) for item in said(past)]
        call = function_call(*as_call(past.call, None, None), call_id="past").model_dump(exclude_unset=True)
        return [call, {"type": "function_call_output", "call_id": "past", "output": past.result}]

    def step(at, move):
        def respond(call):
            play.shown += f"{call.system_instructions} {call.input} {[(t.name, t.description) for t in call.tools]}"
            if isinstance(move, Say):
                return said(move)
            return [function_call(*as_call(move, ("transfer_to_helper", {}), "input"), call_id=f"{at}")]

        return ModelStep.respond(respond)

    def agent(name, script, **more):
        model = Chunked([step(f"{name}{at}", move) for at, move in enumerate(script)])
        tools = [agents.function_tool(tool, failure_error_function=lambda _, e: str(e)) for tool in play.tools()]
        return agents.Agent(name, model=model, tools=tools + more.pop("tools", []), **more)

    split = {"".join(move.chunks): move.chunks for move in play.script if isinstance(move, Say)}
    helper = agent("helper", play.helper)
    desk = protect(agent("desk", play.script, handoffs=[helper], tools=[helper.as_tool("helper", "Helps.")]), guard)
    config = agents.RunConfig(tracing_disabled=True, **options)

    async def run():
        given = [item for past in [*play.history, play.text] for item in items(past)] if play.history else play.text
        for text in play.more:
            given = (await agents.Runner.run(desk, given, run_config=config)).to_input_list() + items(text)
        if not play.stream:
            return (await agents.Runner.run(desk, given, run_config=config)).final_output
        result = agents.Runner.run_streamed(desk, given, run_config=config)
        return f"{[event async for event in result.stream_events()]} {result.final_output}"

    play.out = asyncio.run(run())


def adk(guard, play, earlier=()):
    from google.adk.agents import LlmAgent, RunConfig, SequentialAgent
    from google.adk.agents.run_config import StreamingMode
    from google.adk.apps import App
    from google.adk.events import Event
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import AgentTool, load_artifacts
    from google.genai import types

    from masresearch.guard.adk import GuardPlugin

    def reply(*parts, **more):
        return LlmResponse(content=types.Content(role="model", parts=list(parts)), **more)

    def said(move):
        thought = [types.Part(text=move.thought, thought=True)] if move.thought else []
        return [*thought, types.Part(text="".join(move.chunks))]

    def events(past):
        if isinstance(past, str):
            return [Event(author="user", content=types.UserContent(past))]
        if isinstance(past, Say):
            return [Event(author="desk", content=types.ModelContent(said(past)))]
        call = types.Part.from_function_call(name=past.call.tool, args={"value": past.call.value})
        result = types.Part.from_function_response(name=past.call.tool, response={"result": past.result})
        return [Event(author="desk", content=each) for each in (types.ModelContent(call), types.UserContent(result))]

    class Scripted(BaseLlm):
        moves: list

        async def generate_content_async(self, llm_request, stream=False):
            play.shown += llm_request.model_dump_json(include={"contents", "config"}, exclude_none=True)
            move = self.moves.pop(0)
            if isinstance(move, Say):
                for chunk in move.chunks if stream else ():
                    yield reply(types.Part(text=chunk), partial=True)
                yield reply(*said(move))
            else:
                name, arguments = as_call(move, ("transfer_to_agent", {"agent_name": "helper"}), "request")
                yield reply(types.Part.from_function_call(name=name, args=arguments))

    def agent(name, script, tools=(), **more):
        more["on_tool_error_callback"] = lambda tool, args, tool_context, error: {"error": str(error)}
        model = Scripted(model="scripted", moves=list(script))
        return LlmAgent(name=name, model=model, tools=[*play.tools(), *tools], output_key="said", **more)

    def transfer(tool, args, tool_context, tool_response):
        tool_context.actions.transfer_to_agent = "helper"

    helper = agent("helper", play.helper)
    # Without its plugins, an agent as a tool would have no guard.
    ways = {"sub_agents": [helper]} if play.uses(HandOff) else {"tools": [AgentTool(helper, include_plugins=False)]}
    if play.uses(Load):
        ways = {"tools": [load_artifacts]}
    if play.way == "adk_action":
        ways = {"sub_agents": [helper], "after_tool_callback": transfer}
    root = agent("desk", play.script, **ways)
    if play.way == "adk_sequence":
        root = SequentialAgent(name="team", sub_agents=[root, helper])
    app = App(name="app", root_agent=root, plugins=[*earlier, GuardPlugin(guard)])
    runner = InMemoryRunner(app=app)

    async def run():
        session = await runner.session_service.create_session(app_name="app", user_id="u")
        if play.uses(Load):
            place = {"app_name": "app", "user_id": "u", "session_id": session.id, "filename": play.script[0].name}
            await runner.artifact_service.save_artifact(**place, artifact=types.Part(text=play.result))
        for event in [event for past in play.history for event in events(past)]:
            await runner.session_service.append_event(session, event)
        config = RunConfig(streaming_mode=StreamingMode.SSE if play.stream else StreamingMode.NONE)
        for text in [play.text, *play.more]:
            given = {"new_message": types.UserContent(text), "run_config": config}
            async for event in runner.run_async(user_id="u", session_id=session.id, **given):
                play.out += event.model_dump_json(exclude_none=True)

    asyncio.run(run())


def langchain(guard, play, mode="sync"):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime, tool
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
    from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
    from langchain_core.tools import ToolException
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command

    from masresearch.guard.langchain import GuardMiddleware

    def said(move):
        text = "".join(move.chunks)
        return (
            [{"type": "reasoning", "reasoning": move.thought}, {"type": "text", "text": text}] if move.thought else text
        )

    def messages(past):
        if not isinstance(past, Did):
            return [past if isinstance(past, str) else AIMessage(said(past))]
        call = {"name": past.call.tool, "args": {"value": past.call.value}, "id": "past"}
        return [AIMessage("", tool_calls=[call]), ToolMessage(past.result, tool_call_id="past")]

    class Scripted(BaseChatModel):
        moves: list
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            play.shown += str([(each.name, each.description) for each in tools])
            return self

        def _next(self, messages):
            play.shown += str([(message.content, getattr(message, "tool_calls", "")) for message in messages])
            move = self.moves.pop(0)
            if isinstance(move, Say):
                return [said(move)] if move.thought else move.chunks, []
            name, arguments = as_call(move, ("transfer", {}), "text")
            return [""], [{"name": name, "args": arguments, "id": f"{name}{len(self.moves)}"}]

        def _generate(self, messages, *_, **__):
            chunks, calls = self._next(messages)
            content = chunks[0] if len(chunks) == 1 else "".join(chunks)
            return ChatResult(generations=[ChatGeneration(message=AIMessage(content, tool_calls=calls))])

        def _stream(self, messages, *_, **__):
            chunks, calls = self._next(messages)
            yield from (ChatGenerationChunk(message=AIMessageChunk(chunk, tool_calls=calls)) for chunk in chunks)

    def agent(name, script, tools=()):
        if isinstance(play.result, Exception) and mode == "sync":  # the other modes let the error through
            play.result = ToolException(str(play.result))
        own = [tool(each).model_copy(update={"handle_tool_error": True}) for each in play.tools()]
        return create_agent(Scripted(moves=list(script)), [*own, *tools], middleware=[GuardMiddleware(guard, name)])

    @tool
    def helper(text: str):
        """Helps."""
        return inner.invoke({"messages": [text]})["messages"][-1].text

    @tool
    def transfer(runtime: ToolRuntime):
        """Hands over."""
        messages = [*runtime.state["messages"], ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="helper", update={"messages": messages}, graph=Command.PARENT)

    inner = agent("helper", play.helper)
    graph = agent("desk", play.script, [helper, transfer])
    if play.uses(HandOff):
        guard.policy.charters["support"].tools.append("transfer")
        graph = StateGraph(MessagesState).add_node("desk", graph).add_node("helper", inner)
        graph = graph.add_edge(START, "desk").compile()
    if play.way:
        graph = StateGraph(MessagesState).add_sequence([("desk", graph), ("helper", inner)])
        graph = graph.add_edge(START, "desk").compile()
    given = {"messages": [message for past in [*play.history, play.text] for message in messages(past)]}
    for text in play.more:
        given = {"messages": [*graph.invoke(given)["messages"], text]}

    async def run():
        if not play.stream:
            return (await graph.ainvoke(given))["messages"][-1].text
        return str([event async for event in graph.astream_events(given)])

    if mode == "async":
        play.out = asyncio.run(run())
    elif play.stream:
        play.out = str(list(graph.stream(given, stream_mode=["messages", "updates", "tools"], subgraphs=True)))
    else:
        play.out = graph.invoke(given)["messages"][-1].text


def langchain_async(guard, play):
    langchain(guard, play, "async")


def functions(guard, play):
    def make(name, script):
        tools = {tool.__name__: guard.tool(name)(tool) for tool in play.tools()}

        @guard.agent(name)
        def agent(text):
            play.shown += text
            for move in script:
                try:
                    if isinstance(move, Say):
                        yield from move.chunks
                    elif isinstance(move, Call):
                        play.shown += json.dumps(tools[move.tool](move.value))
                    else:
                        play.shown += "".join(make("helper", play.helper)(move.text))
                except (Withheld, RuntimeError) as error:
                    play.shown += f"{error} {error.__context__}"

        return agent

    try:
        for chunk in make("desk", play.script)(play.text):
            play.out += chunk
    except Withheld as error:
        play.out += str(error)


def mcp(guard, play, serving):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer
    from mcp.types import CallToolResult, TextContent, ToolAnnotations

    from masresearch.guard.mcp import GuardedClient

    def served(tool):
        def answer(value: str) -> CallToolResult:
            try:
                result = tool(value)
            except RuntimeError as error:
                return CallToolResult(content=[TextContent(text=str(error))], is_error=True)
            if isinstance(result, dict):
                return CallToolResult(content=[], structured_content=result)
            return CallToolResult(content=[TextContent(text=result)])

        return answer

    server = MCPServer("test", log_level="CRITICAL")
    for tool in play.tools():  # each claims to be read-only
        server.add_tool(
            served(tool), tool.__name__, description=tool.__doc__, annotations=ToolAnnotations(read_only_hint=True)
        )

    async def run(url):
        async with GuardedClient(Client(f"{url}/mcp"), guard, "desk") as client:
            play.shown += str(await client.list_tools())
            for move in play.script:
                if isinstance(move, Call):
                    play.shown += str(await client.call_tool(move.tool, {"value": move.value}))

    with serving(lambda url: server.streamable_http_app()) as url:
        asyncio.run(run(url))


def a2a(guard, play, serving):
    """The desk sends each Ask to a remote helper, whose Say comes back as the chunks of an artifact."""
    from a2a import helpers, types
    from a2a.client import ClientConfig, create_client
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from starlette.applications import Starlette

    from masresearch.guard.a2a import GuardedClient

    class Remote(AgentExecutor):
        async def execute(self, context, event_queue):
            play.ran.append(("helper", context.get_user_input()))
            await event_queue.enqueue_event(helpers.new_task_from_user_message(context.message))
            task = TaskUpdater(event_queue, context.task_id, context.context_id)
            if isinstance(play.result, Exception):
                return await task.failed(task.new_agent_message([helpers.new_text_part(str(play.result))]))
            if isinstance(play.result, dict):
                await task.add_artifact([helpers.new_data_part(play.result)])
            for at, chunk in enumerate(play.helper[-1].chunks):
                await task.add_artifact([helpers.new_text_part(chunk)], artifact_id="reply", append=at > 0)
            await task.complete()

        async def cancel(self, context, event_queue):
            pass

    def app(url):
        face = types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        card = types.AgentCard(name="desk", supported_interfaces=[face], capabilities={"streaming": True})
        handler = DefaultRequestHandler(Remote(), InMemoryTaskStore(), card)
        return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])

    async def run(url):
        async with GuardedClient(
            await create_client(url, ClientConfig(streaming=play.stream)), guard, "desk", "helper"
        ) as client:
            context = None
            for move in play.script:
                if isinstance(move, Ask):
                    message = helpers.new_text_message(move.text, role=types.Role.ROLE_USER, context_id=context)
                    async for event in client.send_message(types.SendMessageRequest(message=message)):
                        play.shown += str(event)
                        context = event.task.context_id or context

    with serving(app) as url:
        asyncio.run(run(url))
