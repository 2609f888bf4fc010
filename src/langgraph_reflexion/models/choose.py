"""From a name such as `ollama:qwen3:8b` to a chat model."""

import logging
from typing import Any

import httpx

from ..core.errors import ConfigError, describe, redact, require
from .config import LocalAgentConfig

logger = logging.getLogger(__name__)


def load_model(name: str | None = None) -> Any:
    """The chat model for `ollama[:NAME]`, `embedded[:NAME]` or `provider:NAME`.

    With no name, it is a running Ollama that has the configured model, else the embedded model.
    """
    name = name or default_model()
    provider, _, model = name.partition(":")
    if provider == "ollama":
        llm = LocalAgentConfig().create_chat_client(model or None)
        logger.info("Model: %s on Ollama at %s", llm.model, redact(llm.base_url or ""))
        return llm
    if provider == "embedded":
        require("xllamacpp", "embedded")
        from .embedded.chat import DEFAULT_MODEL, ChatEmbedded

        logger.info("Model: %s, embedded", model or DEFAULT_MODEL)
        return ChatEmbedded(model or DEFAULT_MODEL).load()
    advice = "Name a model as ollama:NAME, embedded[:NAME] or provider:NAME."
    if not model:
        raise ConfigError(f"Unknown model {name!r}. {advice}")
    try:
        hosted = require("langchain.chat_models", "community").init_chat_model(model, model_provider=provider)
    except Exception as error:
        raise ConfigError(f"Cannot set up {name!r}. {advice} {describe(error)}") from error
    logger.info("Model: %s", name)
    return hosted


def default_model() -> str:
    config = LocalAgentConfig()
    if not (problem := _ollama_problem(config)):
        return f"ollama:{config.model}"
    try:
        require("xllamacpp", "embedded")
    except ConfigError as error:
        raise ConfigError(f"No model to use: {problem}. As for the embedded one: {error}") from error
    logger.info("Using the embedded model, as %s", problem)
    return "embedded"


def _ollama_problem(config: LocalAgentConfig) -> str:
    try:
        names = {entry["name"] for entry in httpx.get(f"{config.base_url}/api/tags", timeout=2).json()["models"]}
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        return f"no Ollama answers at {redact(config.base_url)}"
    return "" if names & {config.model, f"{config.model}:latest"} else f"Ollama lacks {config.model}"
