"""The public surface as plain data: signatures, flags and MCP tools. `fixtures/surface.json` is a release's."""

import asyncio
import inspect
from functools import cache

import typer
from mcp import Client
from pydantic import BaseModel

import langgraph_reflexion
from langgraph_reflexion import Memory, MockLLM, create_reflexion_graph, evaluators
from langgraph_reflexion.cli import app
from langgraph_reflexion.mcp import create_server


def parameters(function):
    def default(value):
        return "required" if value is inspect.Parameter.empty else repr(value) if is_plain(value) else "optional"

    def is_plain(value):
        return isinstance(value, int | float | tuple | str | None) and len(repr(value)) < 70

    return [[p.name, p.kind.name, default(p.default)] for p in inspect.signature(function).parameters.values()]


@cache
def signatures():
    found = {}
    for module in (langgraph_reflexion, evaluators):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) and issubclass(value, dict):
                found[name] = [[key, "KEYWORD_ONLY", "optional"] for key in value.__annotations__]
            elif inspect.isclass(value) and issubclass(value, BaseModel):
                found[name] = [[key, "KEYWORD_ONLY", "optional"] for key in value.model_fields if key in own(value)]
            elif inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
                found[name] = parameters(value)
            else:
                found[name] = []
            for method, function in vars(value).items() if inspect.isclass(value) else ():
                if inspect.isfunction(function) and not method.startswith(("_", "model_", "on_")):
                    found[f"{name}.{method}"] = parameters(function)
    return found


def own(model):
    ours = (base for base in model.__mro__ if base.__module__.startswith("langgraph_reflexion"))
    return {key for base in ours for key in inspect.get_annotations(base)}


def flags(command=None, path="reflexion"):
    command = command or typer.main.get_command(app)
    found = {path: {p.opts[0]: "required" if p.required else str(p.default) for p in command.params}}
    for name, child in getattr(command, "commands", {}).items():
        found |= flags(child, f"{path} {name}")
    return found


def tools():
    async def listed(server):
        async with Client(server) as client:
            return (await client.list_tools()).tools

    with Memory() as memory:
        server = create_server(memory, create_reflexion_graph(MockLLM([]), lambda query: []))
        return {
            tool.name: {
                name: "required" if name in tool.input_schema.get("required", []) else str(field.get("default"))
                for name, field in tool.input_schema["properties"].items()
            }
            for tool in asyncio.run(listed(server))
        }
