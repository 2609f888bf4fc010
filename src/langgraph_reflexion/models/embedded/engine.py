"""llama.cpp inside this process, through the xllamacpp wheel."""

import atexit
import json
import logging
import os
import queue
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.exceptions import ContextOverflowError

from ...core.errors import RunError, describe, require
from . import hardware
from .weights import discard, find_weights

logger = logging.getLogger(__name__)
_SLOTS = 4
_slots: dict[str, int] = {}
_engines: dict[tuple[str, int], Any] = {}
_loading = threading.Lock()
_generating = threading.Lock()
_exiting = threading.Event()


class _OverflowError(RunError, ContextOverflowError):
    def __init__(self, message: str) -> None:
        super().__init__(f"{message}. Raise num_ctx.")


def load(model: str, window: int) -> Any:
    """The engine for a model. Copies of a chat model share it, so the weights are in memory once."""
    with _loading:
        if (model, window) not in _engines:
            _engines[model, window] = _start(model, window)
        return _engines[model, window]


def _start(model: str, window: int) -> Any:
    llama, path = hardware.llama_cpp(), find_weights(model)
    params = parameters(llama, window)
    params.model.path = str(path)
    # The engine always listens, though we call it directly. Leave nobody else a way in.
    params.api_keys = [secrets.token_hex()]
    private = Path(tempfile.mkdtemp(prefix="reflexion-"))
    if os.name == "posix" and len(str(private)) < 90:
        params.hostnames = [str(private / "e.sock")]
    logger.info("Loading %s", model)
    try:
        server = llama.Server(params)
    except RuntimeError as error:
        advice = "Is there memory enough, and does llama.cpp know its architecture?"
        raise RunError(f"Could not load {path}. {advice}" if _is_whole(path) else discard(path)) from error
    finally:
        shutil.rmtree(private, ignore_errors=True)
    hardware.report(llama)
    atexit.register(_stop)
    return server


def parameters(llama: ModuleType, window: int) -> Any:
    """docs/benchmarks.md has the speeds that these reach."""
    params = llama.CommonParams()
    params.verbosity, params.ui, params.warmup = -1, False, False
    # The slots share one window. An idle one gives up its tokens only when another needs the room.
    params.n_ctx, params.n_parallel, params.kv_unified, params.cache_ram_mib = window, _SLOTS, True, 0
    # Replies copy from sources and examples, so the prompt predicts them. Three guesses fill the CPU's batch of four.
    params.speculative.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = params.speculative.ngram_simple.size_m = 3
    if not hardware.gpu(llama):  # A mapped file would be in memory beside its repacked copy.
        params.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    if cores := hardware.threads():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    return params


def _is_whole(path: Path) -> bool:
    try:
        return bool(require("gguf", "embedded").GGUFReader(path).tensors)
    except (ValueError, IndexError, KeyError):
        return False


def _slot_for(request: dict[str, Any]) -> int:
    """Each stage's instructions and examples stay read in a slot of their own, from one task to the next."""
    first = request["messages"][0]
    opening = str(first["content"]) if first["role"] == "system" else ""
    if opening not in _slots and len(_slots) == _SLOTS:
        _slots[opening] = _slots.pop(next(iter(_slots)))
    _slots[opening] = _slots.pop(opening, len(_slots))  # Now the most recently used.
    return _slots[opening]


def _stop() -> None:
    """Let a call in flight end first: the engine crashes if Python shuts down under it."""
    _exiting.set()
    with _generating:
        _engines.clear()


def grammar(schema: dict[str, Any]) -> str:
    """A grammar for JSON on one line with no further keys. Left free, a small model pads and adds keys without end.

    The wheel reads `x-guidance`. A native build has no llguidance, and gives llama.cpp's own kind of grammar.
    """
    layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    rules = hardware.llama_cpp().json_schema_to_grammar(json.dumps({**_closed(schema), "x-guidance": layout}))
    return re.sub(r"(?m)^space ::= .*$", 'space ::= " "?', rules)


def _closed(node: Any) -> Any:
    if isinstance(node, list):
        return [_closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    default = {"additionalProperties": False} if node.get("type") == "object" and "properties" in node else {}
    return default | {key: _closed(value) for key, value in node.items()}


def stream(model: str, window: int, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    """The chunks of one chat completion. Closing the generator stops the engine."""
    server = load(model, window)
    chunks: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
    closed = threading.Event()

    def receive(chunk: dict[str, Any]) -> bool:
        chunks.put(chunk)
        return closed.is_set() or _exiting.is_set()

    def generate() -> None:
        # Progress reports give the engine a chance to stop in the middle of a long prompt.
        streaming = {"stream": True, "stream_options": {"include_usage": True}, "return_progress": True}
        try:
            with _generating:
                if not closed.is_set() and not _exiting.is_set():
                    server.handle_chat_completions(request | streaming | {"id_slot": _slot_for(request)}, receive)
        except Exception as error:
            chunks.put({"error": {"message": describe(error)}})
        finally:
            chunks.put(None)

    threading.Thread(target=generate, daemon=True).start()
    try:
        while (chunk := chunks.get()) is not None:
            if "choices" not in chunk:
                fault = chunk.get("error", chunk)
                kind = _OverflowError if fault.get("type") == "exceed_context_size_error" else RunError
                raise kind(f"The embedded model failed: {fault.get('message')}")
            yield chunk
    finally:
        closed.set()
