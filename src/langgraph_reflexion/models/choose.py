"""From a name such as `ollama:qwen3:8b` to a chat model."""

import logging
import os
from typing import TYPE_CHECKING

import httpx

from ..core.errors import ConfigError, describe, require
from ..core.files import read_env_file
from ..core.secrets import without_passwords
from .config import LocalAgentConfig

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

logger = logging.getLogger(__name__)
_PROVIDER_SETTINGS = ("_API_KEY", "_API_BASE", "_BASE_URL", "_API_URL", "_ENDPOINT", "_API_VERSION", "_TOKEN")


def load_model(name: str | None = None) -> "BaseChatModel":
    """The chat model for `ollama[:NAME]`, `embedded[:NAME]` or `provider:NAME`.

    With no name, it is a running Ollama that has the configured model, else the embedded model.
    """
    name = name or default_model()
    provider, _, model = name.partition(":")
    if provider == "ollama":
        llm = LocalAgentConfig().create_chat_client(model or None)
        logger.info("Model: %s on Ollama at %s", llm.model, without_passwords(llm.base_url or ""))
        return llm
    if provider == "embedded":
        require("xllamacpp", "embedded")
        from .embedded.chat import DEFAULT_MODEL, ChatEmbedded

        logger.info("Model: %s, embedded", model or DEFAULT_MODEL)
        return ChatEmbedded(model or DEFAULT_MODEL).load()
    advice = "Name a model as ollama:NAME, embedded[:NAME] or provider:NAME."
    if not model:
        raise ConfigError(f"Unknown model {name!r}. {advice}")
    export_provider_settings()
    try:
        hosted: BaseChatModel = require("langchain.chat_models", "community").init_chat_model(
            model, model_provider=provider
        )
    except Exception as error:
        raise ConfigError(f"Cannot set up {name!r}. {advice} {describe(error)}") from error
    logger.info("Model: %s", name)
    return hosted


def export_provider_settings() -> None:
    """Providers' clients read only the environment, so their keys and addresses in `.env` go there."""
    for variable, value in read_env_file().items():
        if variable.endswith(_PROVIDER_SETTINGS):
            os.environ.setdefault(variable, value)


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
        return f"no Ollama answers at {without_passwords(config.base_url)}"
    return "" if names & {config.model, f"{config.model}:latest"} else f"Ollama lacks {config.model}"
