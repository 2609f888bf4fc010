"""Reflexion as a LangGraph state graph. Each name is imported when first used, which keeps start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .config import LocalAgentConfig
    from .errors import ConfigError, ReflexionError, RunError, StoreError
    from .experiments.batch import run_batch
    from .experiments.compare import Comparison, compare
    from .experiments.tasks import Task, load_tasks
    from .fact_check import create_fact_checking_graph
    from .graph import create_reflexion_graph
    from .llm.choose import load_model
    from .llm.embedded import ChatEmbedded
    from .memory.memory import Memory
    from .memory.records import Episode, Lesson
    from .memory.simple import InMemoryKV
    from .nodes.draft import create_initial_responder
    from .nodes.execute_tools import create_tool_executor
    from .nodes.revise import create_revisor
    from .options import ReflexionOptions
    from .prompts import Prompts
    from .runner import ReflexionResult, areflexion, arun_reflexion_task, reflexion, run_reflexion_task
    from .schemas import AnswerQuestion, Reflection, ReviseAnswer, VerificationResult
    from .search.local import LocalSearch
    from .state import ReflexionState
    from .testing import MockLLM
    from .tracing import Tracer

_MODULES = {
    "config": ["LocalAgentConfig"],
    "errors": ["ConfigError", "ReflexionError", "RunError", "StoreError"],
    "experiments.batch": ["run_batch"],
    "experiments.compare": ["Comparison", "compare"],
    "experiments.tasks": ["Task", "load_tasks"],
    "fact_check": ["create_fact_checking_graph"],
    "graph": ["create_reflexion_graph"],
    "llm.choose": ["load_model"],
    "llm.embedded": ["ChatEmbedded"],
    "memory.memory": ["Memory"],
    "memory.records": ["Episode", "Lesson"],
    "memory.simple": ["InMemoryKV"],
    "nodes.draft": ["create_initial_responder"],
    "nodes.execute_tools": ["create_tool_executor"],
    "nodes.revise": ["create_revisor"],
    "options": ["ReflexionOptions"],
    "prompts": ["Prompts"],
    "runner": ["ReflexionResult", "areflexion", "arun_reflexion_task", "reflexion", "run_reflexion_task"],
    "schemas": ["AnswerQuestion", "Reflection", "ReviseAnswer", "VerificationResult"],
    "search.local": ["LocalSearch"],
    "state": ["ReflexionState"],
    "testing": ["MockLLM"],
    "tracing": ["Tracer"],
}

__all__ = [
    "AnswerQuestion",
    "ChatEmbedded",
    "Comparison",
    "ConfigError",
    "Episode",
    "InMemoryKV",
    "Lesson",
    "LocalAgentConfig",
    "LocalSearch",
    "Memory",
    "MockLLM",
    "Prompts",
    "Reflection",
    "ReflexionError",
    "ReflexionOptions",
    "ReflexionResult",
    "ReflexionState",
    "ReviseAnswer",
    "RunError",
    "StoreError",
    "Task",
    "Tracer",
    "VerificationResult",
    "areflexion",
    "arun_reflexion_task",
    "compare",
    "create_fact_checking_graph",
    "create_initial_responder",
    "create_reflexion_graph",
    "create_revisor",
    "create_tool_executor",
    "load_model",
    "load_tasks",
    "reflexion",
    "run_batch",
    "run_reflexion_task",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
