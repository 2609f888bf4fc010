"""Threads that stop part-way. Run under a release, this writes the checkpoints that later ones must resume."""

import sys

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from langgraph_reflexion import MockLLM, ModelProfile, ReflexionOptions, VerificationResult, create_reflexion_graph
from langgraph_reflexion.middleware import ReflexionMiddleware

PAGES = {"Salt Road": "Salt Road is a novel by Ana Pike.", "Ana Pike": "Ana Pike was born in 1931."}
RULE = "Reply with digits only."


def thread(name):
    return {"configurable": {"thread_id": name}}


def search(query):
    return [{"title": title, "url": f"{title}.md", "content": text} for title, text in PAGES.items() if title in query]


def count() -> str:
    """Count them."""
    return "35"


def hop_graph(replies, saver):
    options = ReflexionOptions(answer="short", profile=ModelProfile(examples=True), follow_leads=False)
    return create_reflexion_graph(MockLLM(replies), search, saver, judge=lambda claim, sources: True, options=options)


def agent(llm, saver):
    middleware = ReflexionMiddleware(lambda answer: VerificationResult(answer.isdigit(), RULE))
    return create_agent(llm, [count], middleware=[middleware], checkpointer=saver)


if __name__ == "__main__":
    with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
        plan = {"compares": False, "steps": ["Who wrote Salt Road?", "When was #1 born?"]}
        replies = [plan, {"fact": PAGES["Salt Road"], "answer": "Ana Pike"}, {"fact": "", "answer": ""}]
        task = {"task": "When was the author of Salt Road born?"}
        hop_graph(replies, saver).invoke(task, thread("between hops"), interrupt_after=["revise"])
        calling = AIMessage("", tool_calls=[{"name": "count", "args": {}, "id": "1"}])
        asked = {"messages": [("user", "How many?")]}
        agent(MockLLM(["Many.", calling]), saver).invoke(asked, thread("in a retry"), interrupt_after=["tools"])
