"""LangGraph graphs on a mock model. Each public function at the end runs one case."""

from contextlib import suppress

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

PROMPT = {"messages": [("user", "SECRET")]}
THREAD = {"configurable": {"thread_id": "t1"}}


class Model(GenericFakeChatModel):
    model: str = "mock"

    def bind_tools(self, tools, **options):
        return self

    def _get_ls_params(self, *args, **options):
        return {"ls_provider": "mock", "ls_model_name": self.model, "ls_model_type": "chat"}


def model(*tools):
    """It calls each tool in turn, and then answers."""
    calls = [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": name}]) for name in tools]
    return Model(messages=iter([*calls, AIMessage("SECRET")]), disable_streaming=True)


@tool
def deploy():
    """Deploys."""
    return "SECRET"


@tool
def confirm():
    """Asks a person."""
    return interrupt("SECRET")


@tool
def hand_off():
    """Hands the work to the writer."""
    return Command(goto="writer", graph=Command.PARENT)


def think(state):
    return {"messages": [model().invoke(state["messages"])]}


def ask(state):
    interrupt("SECRET")


def fail(state):
    raise RuntimeError("SECRET")


def graph(*steps, name="team", **others):
    built = StateGraph(MessagesState).add_sequence(steps)
    for key, node in others.items():
        built.add_node(key, node)
    return built.add_edge(START, steps[0][0]).compile(InMemorySaver(), name=name)


def _pause_and_resume(paused, answer):
    assert paused.invoke(PROMPT, THREAD)["__interrupt__"]
    assert "__interrupt__" not in paused.invoke(Command(resume=answer), THREAD)


def hand_built_interrupt(callbacks=()):
    paused = graph(("think", think), ("ask", ask))
    _pause_and_resume(paused.with_config(callbacks=list(callbacks)), "yes")


def hand_built_handoff():
    leave = ("leave", lambda state: Command(goto="writer", graph=Command.PARENT))
    planner = graph(("think", think), leave, name="planner")
    assert len(graph(("planner", planner), writer=think).invoke(PROMPT, THREAD)["messages"]) == 2


def hand_built_failure():
    with suppress(RuntimeError):
        graph(("think", think), ("fail", fail)).invoke(PROMPT, THREAD)


def tool_interrupt():
    planner = create_agent(model("confirm"), [confirm], name="planner")
    _pause_and_resume(graph(("planner", planner)), "yes")


def agent_approval():
    approval = HumanInTheLoopMiddleware({"deploy": True})
    planner = create_agent(model("deploy"), [deploy], middleware=[approval], name="planner")
    _pause_and_resume(graph(("planner", planner)), {"decisions": [{"type": "approve"}]})


def agent_handoff():
    planner = create_agent(model("hand_off"), [hand_off], name="planner")
    graph(("planner", planner), writer=create_agent(model(), name="writer")).invoke(PROMPT, THREAD)


def stream_left_early():
    stream = create_agent(model("deploy"), [deploy], name="planner").stream(PROMPT)
    next(stream)
    stream.close()
