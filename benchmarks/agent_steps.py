"""CPU time for each step of an agent with a scripted model: with the middleware and a memory, and without."""

import time

from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from langgraph_reflexion import Memory, MockLLM
from langgraph_reflexion.middleware import ReflexionMiddleware

CALLS = (10, 50, 200, 500)
REPEATS = 3


def look(place: int) -> str:
    """Look at a place."""
    return f"Nothing is at {place}."


def seconds_a_step(calls: int, middleware: list[ReflexionMiddleware]) -> float:
    replies = [AIMessage("", tool_calls=[{"name": "look", "args": {"place": n}, "id": str(n)}]) for n in range(calls)]
    agent = create_agent(MockLLM([*replies, "Done."]), [look], middleware=middleware)
    started = time.process_time()
    agent.invoke({"messages": [("user", "Look everywhere.")]})
    return (time.process_time() - started) / calls


def main() -> None:
    with Memory(":memory:") as memory:
        ours = [ReflexionMiddleware(lambda answer: True, memory=memory, task_type="looking")]
        for calls in CALLS:
            pairs = [(seconds_a_step(calls, []), seconds_a_step(calls, ours)) for _ in range(REPEATS)]
            bare, with_ours = (min(times) for times in zip(*pairs, strict=True))
            print(f"{calls} calls | bare {bare * 1e3:.1f} ms | ours {with_ours * 1e3:.1f} ms | {with_ours / bare:.2f}")


if __name__ == "__main__":
    main()
