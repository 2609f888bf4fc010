"""From a Hugging Face name or a local path to a converted model in the cache."""

import hashlib
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ...core.errors import ConfigError, RunError, describe, require
from ...core.files import cache_folder, replacing
from .safetensors import DamagedFileError

logger = logging.getLogger(__name__)
_SETTINGS = ["*.json", "*.jinja", "1_Pooling/config.json"]


@dataclass(frozen=True)
class Conversion:
    suffix: str
    recipe: int
    """Part of each cached file's name: raise it when the conversion changes. Older files stay in use."""
    check: Callable[[Path], object]
    """Refuses a checkpoint from its settings alone."""
    write: Callable[[Path, Path], None]


def find_weights(model: str) -> Path:
    """A chat model's GGUF file. The first call downloads and converts; later ones need no network."""
    if (local := Path(model).expanduser()).is_file():
        return local
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*/[\w./-]+\.gguf", model):
        owner, name, file = model.split("/", 2)
        path = _download(f"{owner}/{name}", [file]) / file
        if not path.exists():
            raise ConfigError(f"{owner}/{name} has no file {file}.")
        return path
    return converted(model, _to_gguf())


def is_cached(model: str) -> bool:
    return _cache_path(model, _to_gguf()).exists()


def _to_gguf() -> Conversion:
    require("gguf", "embedded")
    from . import convert

    return Conversion(".gguf", 2, convert.plan, convert.convert)


def converted(model: str, conversion: Conversion) -> Path:
    if (target := _cache_path(model, conversion)).exists():
        return target
    is_local = (source := Path(model).expanduser()).is_dir()
    if not is_local:
        conversion.check(_download(model, _SETTINGS))
        logger.info("Fetching %s from Hugging Face (first run only)", model)
        source = _download(model, [*_SETTINGS, "model*.safetensors"])
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                with replacing(target) as partial:
                    conversion.write(source, partial)
    except DamagedFileError as error:
        if not is_local:
            error.path.resolve().unlink()
        raise RunError(f"{error}. " + ("Fetch it again." if is_local else "It was removed: run again.")) from error
    except OSError as error:
        raise RunError(f"Cannot write {target}: {describe(error)}. Free some space or set REFLEXION_CACHE.") from error
    return target


def discard(path: Path) -> str:
    """Remove a damaged file if it is our own conversion, and say what to do next."""
    if path.parent != cache_folder():
        return f"{path} is damaged or incomplete. Fetch it again."
    path.unlink(missing_ok=True)
    return f"{path} was damaged, and is now removed. Run again to rebuild it."


def _cache_path(model: str, conversion: Conversion) -> Path:
    if (local := Path(model).expanduser()).is_dir():
        identity = repr(sorted((str(f.resolve()), f.stat().st_mtime_ns) for f in local.glob("*.safetensors")))
    elif re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        identity = model
    else:
        raise ConfigError(f"{model!r} is neither an existing path nor a Hugging Face name such as 'owner/model'.")
    digests = (hashlib.sha256(f"{n}:{identity}".encode()).hexdigest()[:12] for n in range(conversion.recipe, 0, -1))
    paths = [cache_folder() / f"{local.name}-{digest}{conversion.suffix}" for digest in digests]
    return next(filter(Path.exists, paths), paths[0])


def _download(repository: str, patterns: list[str]) -> Path:
    hub = require("huggingface_hub", "embedded")
    try:
        return Path(
            hub.snapshot_download(repository, allow_patterns=patterns, ignore_patterns=["onnx/*", "openvino/*"])
        )
    except Exception as error:
        raise RunError(
            f"Could not download {repository}. Check the name, the connection and the free disk space, or pass a local "
            f"path. {describe(error)}"
        ) from error
