"""Reflexion for an agent that you already have (extra `agents`)."""

from ..core.errors import require

require("langchain.agents", "agents")

from .hooks import ReflexionMiddleware  # noqa: E402
from .state import ReflexionSummary  # noqa: E402

__all__ = ["ReflexionMiddleware", "ReflexionSummary"]
