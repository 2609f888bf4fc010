"""From a Hugging Face name or a local path to a GGUF file that the embedded engine can load."""

import hashlib
import logging
import os
import re
from pathlib import Path

from ...core.errors import ConfigError, RunError, describe, require

logger = logging.getLogger(__name__)
_RECIPE = 1  # Part of each cached file's name: raise it when the conversion changes.


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "langgraph-reflexion"
    return Path(os.environ.get("REFLEXION_CACHE") or default)


def find_weights(model: str) -> Path:
    """The model's GGUF file. The first call downloads and converts; later ones need no network."""
    local = Path(model).expanduser()
    if local.is_file():
        return local
    if local.is_dir():
        files = sorted((str(f.resolve()), f.stat().st_mtime_ns) for f in local.glob("*.safetensors"))
        identity = repr(files)
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(/[\w./-]+\.gguf)?", model):
        identity = model
    else:
        raise ConfigError(f"{model!r} is neither an existing path nor a Hugging Face name such as 'owner/model'.")
    digest = hashlib.sha256(f"{_RECIPE}:{identity}".encode()).hexdigest()[:12]
    target = cache_folder() / f"{local.name}-{digest}.gguf"
    if target.exists():
        return target
    source = local if local.is_dir() else _download(model)
    if source.is_file():
        return source
    require("gguf", "embedded")
    from .convert import convert

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with require("filelock", "embedded").FileLock(target.with_suffix(".lock")):
            if not target.exists():
                # Only a finished file gets the real name, so an interrupted run leaves nothing that looks usable.
                partial = target.with_suffix(".partial")
                try:
                    convert(source, partial)
                    partial.replace(target)
                finally:
                    partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"Cannot write {target}: {describe(error)}. Free some space or set REFLEXION_CACHE.") from error
    return target


def _download(model: str) -> Path:
    hub = require("huggingface_hub", "embedded")
    owner, name, *file = model.split("/", 2)
    logger.info("Fetching %s from Hugging Face (first run only)", model)
    try:
        if file:
            return Path(hub.hf_hub_download(f"{owner}/{name}", file[0]))
        return Path(
            hub.snapshot_download(model, allow_patterns=["*.json", "*.jinja", "*.safetensors"], ignore_patterns="*/*")
        )
    except Exception as error:
        raise RunError(
            f"Could not download {model}. Check the name and the connection, or pass a local path. {describe(error)}"
        ) from error
