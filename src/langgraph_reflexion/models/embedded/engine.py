"""llama.cpp inside this process, through the xllamacpp wheel."""

import atexit
import json
import logging
import os
import queue
import secrets
import shutil
import tempfile
import threading
from collections.abc import Generator
from pathlib import Path
from typing import Any

from ...core.errors import RunError, describe, require
from .weights import find_weights

logger = logging.getLogger(__name__)
_engines: dict[tuple[str, int], Any] = {}
_loading = threading.Lock()
_generating = threading.Lock()
_exiting = threading.Event()


def load(model: str, window: int) -> Any:
    """The engine for a model. Copies of a chat model share it, so the weights are in memory once."""
    with _loading:
        if (model, window) not in _engines:
            _engines[model, window] = _start(model, window)
        return _engines[model, window]


def _start(model: str, window: int) -> Any:
    llama = require("xllamacpp", "embedded")
    params = llama.CommonParams()
    params.model.path = str(find_weights(model))
    params.n_ctx, params.n_parallel, params.cache_ram_mib = window, 1, 1024
    params.verbosity, params.ui, params.warmup = -1, False, False
    # Measured on a CPU: flash attention is slower, and a mapped file would be in memory beside its repacked copy.
    params.flash_attn_type = llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    # It would start a thread for every core of the machine. They wait by spinning, so too many are very slow.
    if hasattr(os, "sched_getaffinity") and 2 * (cores := len(os.sched_getaffinity(0))) <= (os.cpu_count() or 0):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    # The engine always listens, though we call it directly. Leave nobody else a way in.
    params.api_keys = [secrets.token_hex()]
    private = Path(tempfile.mkdtemp(prefix="reflexion-"))
    if os.name == "posix" and len(str(private)) < 90:
        params.hostnames = [str(private / "e.sock")]
    logger.info("Loading %s", model)
    try:
        server = llama.Server(params)
    except RuntimeError as error:
        raise RunError(f"Could not load {params.model.path}. Is it a complete GGUF file? {describe(error)}") from error
    finally:
        shutil.rmtree(private, ignore_errors=True)
    atexit.register(_stop)
    return server


def _stop() -> None:
    """Let a call in flight end first: the engine crashes if Python shuts down under it."""
    _exiting.set()
    with _generating:
        _engines.clear()


def grammar(schema: dict[str, Any]) -> str:
    """A grammar for JSON on one line with no further keys. Left free, a small model pads and adds keys without end."""
    layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    return f"%llguidance {{}}\nstart: %json {json.dumps({**_closed(schema), 'x-guidance': layout})}"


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
                    server.handle_chat_completions(request | streaming, receive)
        except Exception as error:
            chunks.put({"error": {"message": describe(error)}})
        finally:
            chunks.put(None)

    threading.Thread(target=generate, daemon=True).start()
    try:
        while (chunk := chunks.get()) is not None:
            if "choices" not in chunk:
                raise RunError(f"The embedded model failed: {chunk.get('error', chunk).get('message')}")
            yield chunk
    finally:
        closed.set()
