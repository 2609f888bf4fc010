"""Seeing through `with_retry`, `with_fallbacks`, `bind`, `with_config` and configurable models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import ensure_config, merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel


@dataclass(frozen=True)
class Bare:
    """A model with no wrapper, and the arguments that were bound to it."""

    model: Any
    bound: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What a call would use. Ollama takes most of its settings under `options`."""
        own = dict(self.model) if isinstance(self.model, BaseModel) else {}
        return own | dict(self.bound) | dict(self.bound.get("options") or {})

    @property
    def name(self) -> str:
        return str(self.settings.get("model") or self.settings.get("model_name") or type(self.model).__name__)

    @property
    def is_ollama(self) -> bool:
        return getattr(self.model, "_llm_type", None) == "chat-ollama"

    def changed(self, changes: Mapping[str, Any]) -> "Bare":
        """With these settings. They go into a copy, as do bound ones, which `with_structured_output` would lose."""
        if not isinstance(self.model, BaseModel) or not (changes or self.bound):
            return self
        options = dict(self.bound.get("options") or {})
        wanted, fields = {**self.bound, **options, **changes}, type(self.model).model_fields
        own = {name: value for name, value in wanted.items() if name in fields}
        rest = {name: value for name, value in self.bound.items() if name not in own and name != "options"}
        if options.keys() - own.keys():  # One that has no field can only be sent by replacing them all.
            rest["options"] = options | dict(changes)
        return Bare(self.model.model_copy(update=own), rest)


def rewrapped(llm: Any, change: Callable[[Bare], Any]) -> Any:
    """The same wrappers around what `change` makes of each model. A configurable one is as the current run sets it."""

    def visit(part: Any, bound: Mapping[str, Any], config: RunnableConfig) -> Any:
        if isinstance(part, RunnableBindingBase):
            inner = visit(part.bound, {**part.kwargs, **bound}, merge_configs(part.config, config))
            return part.model_copy(update={"bound": inner, "kwargs": {}})
        if isinstance(part, RunnableWithFallbacks):
            first, *others = (visit(model, bound, config) for model in (part.runnable, *part.fallbacks))
            return part.model_copy(update={"runnable": first, "fallbacks": others})
        if isinstance(part, DynamicRunnable):
            inner = visit(part.prepare(config)[0], bound, config)
            return inner.with_config(part.config) if part.config else inner
        if type(part).__name__ == "_ConfigurableModel":  # What `init_chat_model` gives; it has no public way in.
            return visit(part._model(config), bound, config)
        return change(Bare(part, bound))

    return visit(llm, {}, {"configurable": ensure_config().get("configurable", {})})


def unwrapped(llm: Any) -> Bare:
    """The model that is asked first."""
    found: list[Bare] = []

    def note(bare: Bare) -> Any:
        found.append(bare)
        return bare.model

    rewrapped(llm, note)
    return found[0]
