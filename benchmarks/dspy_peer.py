"""DSPy's `KNNFewShot` on the embedded model. DSPy is no dependency: this runs in an environment of its own."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import dspy
import numpy as np

from benchmarks.cached_model import CachedModel
from benchmarks.streams import Item, Stream

_FIELD_TOKENS = 24  # DSPy's replies wrap the answer in field markers.


class Embedded(dspy.BaseLM):
    def __init__(self, max_tokens: int) -> None:
        super().__init__("embedded", cache=False)
        self.llm = CachedModel(seed=0, max_tokens=max_tokens + _FIELD_TOKENS)

    def forward(self, prompt: str | None = None, messages: Any = None, **kwargs: Any) -> Any:
        message = SimpleNamespace(content=self.llm.invoke(messages or prompt).text, tool_calls=None)
        return SimpleNamespace(
            choices=[SimpleNamespace(message=message, finish_reason="stop")], usage={}, model="embedded"
        )


def answer(stream: Stream, known: list[Item], task: str, vector: Callable[[str], np.ndarray]) -> str:
    dspy.configure(lm=Embedded(stream.max_tokens))
    examples = [dspy.Example(task=item.task, answer=item.gold).with_inputs("task") for item in known]
    embedder = dspy.Embedder(
        lambda texts: np.array([vector(text.removeprefix("task: ")) for text in texts]), caching=False
    )
    optimiser = dspy.KNNFewShot(k=4, trainset=examples, vectorizer=embedder, max_bootstrapped_demos=0)
    try:
        return str(
            optimiser.compile(dspy.Predict(dspy.Signature("task -> answer", stream.instructions)))(task=task).answer
        )
    except dspy.utils.exceptions.AdapterParseError:
        return ""
