"""From a file, a folder or a Hub name to a tokenizer's files."""

import os
import re
from pathlib import Path

from tokenmill.errors import InputError, reading
from tokenmill.formats.hugging_face import CONFIG_FILE, TOKENIZER_FILE
from tokenmill.output import PathLike

DATASET_SUBFOLDER = "tokenizer"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def locate(source: PathLike) -> tuple[Path, Path | None]:
    """The tokenizer.json, and its config if it has one."""
    path = Path(source).expanduser()
    with reading(source):
        if path.is_dir():
            return _with_config(_in_folder(path))
        if path.exists():
            return _with_config(path)
    if not isinstance(source, str) or not _HUB_NAME.fullmatch(source) or path.suffix == ".json":
        raise InputError(f"{source}: no such file or folder", "Check the tokenizer's path.")
    return _from_cache(source) or _download(source)


def _in_folder(folder: Path) -> Path:
    places = (folder / TOKENIZER_FILE, folder / DATASET_SUBFOLDER / TOKENIZER_FILE)
    found = [path for path in places if path.is_file()]
    if not found:
        raise InputError(
            f"{folder} holds no {TOKENIZER_FILE}", "Name a tokenizer's or a data set's folder."
        )
    if found[1:] and found[0].read_bytes() != found[1].read_bytes():
        raise InputError(f"{folder} holds two tokenizers", f"Name {found[0]} or {found[1]}.")
    return found[0]


def _with_config(path: Path) -> tuple[Path, Path | None]:
    config = path.with_name(CONFIG_FILE)
    return path, config if path.name == TOKENIZER_FILE and config.is_file() else None


def _from_cache(name: str) -> tuple[Path, Path | None] | None:
    """Look in the Hub's cache without its client, whose import and request outlast a small job."""
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = Path(os.getenv("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
    repository = cache / f"models--{name.replace('/', '--')}"
    try:
        commit = (repository / "refs" / "main").read_text().strip()
    except OSError:
        return None
    tokenizer, config = _with_config(repository / "snapshots" / commit / TOKENIZER_FILE)
    has_no_config = (repository / ".no_exist" / commit / CONFIG_FILE).exists()
    return (tokenizer, config) if tokenizer.is_file() and (config or has_no_config) else None


def _download(name: str) -> tuple[Path, Path | None]:
    from huggingface_hub import errors, hf_hub_download

    def fetch(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file))
        except errors.RemoteEntryNotFoundError:
            return None

    try:
        tokenizer = fetch(TOKENIZER_FILE)
        config = tokenizer and fetch(CONFIG_FILE)
    except errors.GatedRepoError as error:
        raise InputError(
            f"{name} is gated on the Hugging Face Hub",
            "Accept its terms, then run `hf auth login`.",
        ) from error
    except Exception as error:  # the client passes on those of whichever HTTP library it uses
        missing = isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError)
        raise InputError(
            f"{name} is no file or folder, and the Hugging Face Hub "
            + ("has no such model" if missing else f"did not deliver it ({type(error).__name__})"),
            "Check the name and the connection; a private model needs `hf auth login`.",
        ) from error
    if tokenizer is None:
        raise InputError(f"{name} has no {TOKENIZER_FILE} on the Hub", "Choose another model.")
    return tokenizer, config
