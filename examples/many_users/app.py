"""One agent and one graph on LangGraph's server, with a memory for each user. Run `langgraph dev` in this folder."""

import json
import os

from langchain.agents import create_agent
from langgraph_sdk import Auth

from langgraph_reflexion import Memory, create_reflexion_graph, load_model
from langgraph_reflexion.evaluators import Matches
from langgraph_reflexion.middleware import ReflexionMiddleware

auth, llm, base = Auth(), load_model(), Memory(os.environ["REFLEXION_MEMORY"])
USERS = json.loads(os.environ["USERS_BY_TOKEN"])  # Stands in for your identity provider.


@auth.authenticate
async def authenticate(authorization: str | None):
    if (token := (authorization or "").removeprefix("Bearer ")) not in USERS:
        raise Auth.exceptions.HTTPException(401)
    return {"identity": USERS[token]}


@auth.on.threads
async def own_threads_only(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


def memory_of_user(runtime):
    """The server vouches for this identity. A request's `context` and `config` are the client's own words."""
    return base.scoped(runtime.server_info.user.identity)


not_empty = Matches(r"\S", "Reply with some text.")
agent = create_agent(llm, middleware=[ReflexionMiddleware(not_empty, memory=memory_of_user, task_type="chat")])
graph = create_reflexion_graph(llm, evaluator=not_empty, memory=memory_of_user)
