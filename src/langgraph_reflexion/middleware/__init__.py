"""Reflexion for an agent that you already have (extra `agents`)."""

from ..core.errors import require

require("langchain.agents", "agents")

from .hooks import ReflexionMiddleware, ReflexionSummary  # noqa: E402

__all__ = ["ReflexionMiddleware", "ReflexionSummary"]
