"""DSPy's `KNNFewShot` on the embedded model. DSPy is no dependency: this runs in an environment of its own."""

from collections.abc import Callable
from typing import Any

import dspy
import numpy as np
from dspy.lm15 import Message, Response, TextPart, Usage

from benchmarks.cached_model import CachedModel
from benchmarks.streams import Item, Stream

_FIELD_TOKENS = 24  # DSPy's replies wrap the answer in field markers.


class Engine:
    def __init__(self, max_tokens: int) -> None:
        self.llm = CachedModel(seed=0, max_tokens=max_tokens + _FIELD_TOKENS)

    def complete(self, request: Any) -> Response:
        turns = [(turn.role, "".join(part.text for part in turn.parts)) for turn in request.messages]
        said = Message.assistant([TextPart(self.llm.invoke([("system", request.system), *turns]).text)])
        return Response(id=None, model="embedded", message=said, finish_reason="stop", usage=Usage())


def answer(stream: Stream, known: list[Item], task: str, vector: Callable[[str], np.ndarray]) -> str:
    dspy.configure(lm=dspy.BaseLM("embedded", cache=False, engine=Engine(stream.max_tokens)))
    examples = [dspy.Example(task=item.task, **{stream.output: item.gold}).with_inputs("task") for item in known]
    embedder = dspy.Embedder(
        lambda texts: np.array([vector(text.removeprefix("task: ")) for text in texts]), caching=False
    )
    optimiser = dspy.KNNFewShot(k=4, trainset=examples, vectorizer=embedder, max_bootstrapped_demos=0)
    program = optimiser.compile(dspy.Predict(dspy.Signature(f"task -> {stream.output}", stream.instructions)))
    try:
        return str(program(task=task)[stream.output])
    except dspy.utils.exceptions.AdapterParseError:
        return ""
