"""`mcp`: serve the memory to a coding assistant."""

from typing import Annotated

from typer import Option

from ..core.errors import ConfigError, require
from . import flags


def mcp(
    memory: Annotated[str, Option(metavar="PATH", help="A SQLite file or postgresql:// URL.")],
    namespace: flags.Namespace = "default",
    review: Annotated[bool, Option("--review", help="Proposed lessons wait for `reflexion lessons approve`.")] = False,
    model: flags.Model = None,
    docs: flags.Docs = None,
    search: flags.Search = None,
) -> None:
    """Serve lessons over MCP on stdio, and research too if given --docs or --search."""
    require("mcp.server.mcpserver", "mcp")
    from ..graph.build import create_reflexion_graph
    from ..mcp import create_server
    from ..models.choose import load_model

    store, tool = flags.open_memory(memory, namespace, review=review), flags.search_tool(docs, search)
    if model and tool is None:
        raise ConfigError("--model is for the research tool, which also needs --docs or --search.")
    graph = None if tool is None else create_reflexion_graph(load_model(model), tool, memory=store)
    create_server(store, graph).run()
