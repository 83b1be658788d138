"""What a model's folder says beside the vocabulary: the class, roles, added tokens, templates.

The files overrule each other as they do in transformers 5.
"""

import json
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from tokenmill.errors import InputError
from tokenmill.frozen import frozen_value
from tokenmill.storage.decoding import read_utf8
from tokenmill.text.added_tokens import AddedToken

Settings = dict[str, Any]

CONFIG_FILE = "tokenizer_config.json"
MODEL_CONFIG_FILE = "config.json"
ROLES_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATES_FOLDER = "additional_chat_templates"
CONFIG_FILES = (ROLES_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE, MODEL_CONFIG_FILE, CONFIG_FILE)

LISTED_TOKENS = "added_tokens_decoder"
# The class that takes tokenizer.json as it is. The name works in transformers 4 and 5.
GENERIC_CLASS = "PreTrainedTokenizerFast"
_GENERIC_NAMES = (
    *("PreTrainedTokenizer", "TokenizersBackend", "PythonBackend"),
    *("MistralCommonBackend", "BloomTokenizer"),
)
# transformers knows these by their names on the Hub, which are spelled here as in its cache.
_MODELS_WITH_WRONG_CLASS = (
    *("deepseek-ai--deepseek-r1-distill-llama-*", "deepseek-ai--deepseek-coder-*"),
    *("allenai--dolma2-tokenizer", "google--umt5-small", "naver-clova-ix--donut-*"),
    *("salesforce--blip2-opt-*", "salesforce--*blip*-flan-t5-*", "stepfun-ai--step-3.7-*"),
)
# In the order in which tokens that the vocabulary lacks get their ids.
_ROLE_KEYS = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
_EXTRAS = "extra_special_tokens"
_OLDER_EXTRAS = "additional_special_tokens"
_LFS_POINTER = b"version https://git-lfs."


@frozen_value
class FolderConfig:
    """All that the files beside a vocabulary say about its tokenizer."""

    settings: Settings = field(default_factory=dict)  # as one tokenizer_config.json
    listed: dict[int, AddedToken] = field(default_factory=dict)  # added tokens, by their ids
    class_name: str | None = None  # that AutoTokenizer takes, if any file decides it


class _Entry(msgspec.Struct):
    """A token with its flags, as the configs write it."""

    content: str
    special: bool = False
    normalized: bool | None = None
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


def refuse_lfs_pointer(name: object, head: bytes) -> None:
    """Refuse the few lines that Git leaves in place of a large file."""
    if head.startswith(_LFS_POINTER):
        raise InputError(
            f"{name} is a Git LFS pointer, not the file itself", "Run `git lfs pull` in its folder."
        )


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Call a file damaged if it is no JSON, or a value has the wrong type."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error})", "Copy or download it again.") from error


def _read_object(path: Path) -> Settings:
    """Read a JSON object. A file that is not there counts as an empty one."""
    if not path.is_file():
        return {}
    data = read_utf8(path)
    refuse_lfs_pointer(path, data)
    with _blaming(path):
        # Only the standard parser takes the Infinity that transformers may write.
        settings = msgspec.convert(json.loads(data), Settings)
        msgspec.json.encode(settings)  # raises for a lone surrogate
        return settings


def read_settings(folder: Path) -> Settings:
    """Read a folder's tokenizer_config.json and chat templates, as far as they are there."""
    settings = _read_object(folder / CONFIG_FILE)
    paths = {"default": folder / CHAT_TEMPLATE_FILE}
    paths |= {path.stem: path for path in sorted(folder.glob(f"{CHAT_TEMPLATES_FOLDER}/*.jinja"))}
    templates = {}
    for name, path in paths.items():
        if path.is_file():
            with _blaming(path):
                templates[name] = read_utf8(path).decode()
    if list(templates) == ["default"]:
        settings["chat_template"] = templates["default"]
    elif templates:
        settings["chat_template"] = [{"name": k, "template": v} for k, v in templates.items()]
    return settings


def read_config(folder: Path, needs_class: bool = True) -> FolderConfig:
    """Read all of a folder's configs.

    Unless it `needs_class`, a config.json that cannot be read is taken for some other program's.
    """
    settings = read_settings(folder)
    with _blaming(folder / CONFIG_FILE):
        listed = listed_tokens(settings)
        named_tokens(settings)
    with _blaming(folder / ROLES_FILE):
        roles = _read_object(folder / ROLES_FILE)
        named_tokens(roles)
    if LISTED_TOKENS in settings:
        # transformers then opens neither of the older files, and so may know no end token.
        if "eos_token" in roles:
            settings.setdefault("eos_token", _typed(roles["eos_token"]))
    else:
        # What only the map calls an additional special is no special in added_tokens.json.
        named = named_tokens(settings | {key: roles[key] for key in _ROLE_KEYS if key in roles})
        listed = _read_added_tokens(folder / ADDED_TOKENS_FILE, {t.content for t in named})
        if extra_tokens(settings) is not None:
            roles.pop(_OLDER_EXTRAS, None)
        settings |= {key: _typed(value) for key, value in roles.items()}
    model_config = {}
    with suppress(*([] if needs_class else [InputError])):
        model_config = _read_object(folder / MODEL_CONFIG_FILE)
    place = folder.as_posix().lower()
    if any(fnmatch(place, f"*/models--{name}/snapshots/*") for name in _MODELS_WITH_WRONG_CLASS):
        return FolderConfig(settings, listed, GENERIC_CLASS)
    return FolderConfig(settings, listed, _choose_class(settings, model_config))


def _typed(value: Any) -> Any:
    """Mark the tokens with flags in a value, as tokenizer_config.json has to."""
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, dict) and "content" in value:
        return value | {"special": True, "__type": "AddedToken"}
    return value


def _read_added_tokens(path: Path, specials: set[str]) -> dict[int, AddedToken]:
    with _blaming(path):
        ids = msgspec.convert(_read_object(path), dict[str, int])
    return {
        token_id: AddedToken(content, content in specials, normalized=content not in specials)
        for content, token_id in ids.items()
    }


def _token(value: Any, is_role: bool = False) -> AddedToken:
    """Return the token that a config gives as a string, or as an object with flags."""
    if isinstance(value, str):
        return AddedToken(value)
    entry = msgspec.convert(value, _Entry)
    entry.special |= is_role
    if entry.normalized is None:
        entry.normalized = not entry.special
    return AddedToken(**msgspec.structs.asdict(entry))


def listed_tokens(settings: Settings) -> dict[int, AddedToken]:
    """Return the added tokens that tokenizer_config.json lists, by their ids."""
    entries = msgspec.convert(settings.get(LISTED_TOKENS) or {}, dict[int, Any], str_keys=True)
    return {token_id: _token(entry) for token_id, entry in entries.items()}


def _is_token(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, dict) and "content" in value)


def role_tokens(settings: Settings) -> dict[str, AddedToken]:
    """Return the token of each role, by its key. A model may have its own, as `image_token`."""
    values = {key: settings.get(key) for key in _ROLE_KEYS}
    values |= {key: value for key, value in settings.items() if key.endswith("_token")}
    if isinstance(settings.get(_EXTRAS), dict):
        values |= settings[_EXTRAS]
    return {key: _token(value, is_role=True) for key, value in values.items() if _is_token(value)}


def extra_tokens(settings: Settings) -> list[AddedToken] | None:
    """Return the special tokens that have no role, or None if the settings say nothing of them."""
    newer, older = settings.get(_EXTRAS), settings.get(_OLDER_EXTRAS)
    values = newer if isinstance(newer, list) and (newer or older is None) else older
    return [_token(value) for value in values] if isinstance(values, list) else None


def named_tokens(settings: Settings) -> list[AddedToken]:
    """Return the special tokens with a role, and then those without."""
    return [*role_tokens(settings).values(), *(extra_tokens(settings) or [])]


def with_extras(settings: Settings, extras: list[AddedToken]) -> Settings:
    """Name these special tokens without a role, unless the settings name their own."""
    if not extras or extra_tokens(settings) is not None:
        return settings
    values = [
        token.content
        if token == AddedToken(token.content)
        else asdict(token) | {"__type": "AddedToken"}
        for token in extras
    ]
    return settings | {_OLDER_EXTRAS: values}


def settings_of_copy(
    settings: Settings, added: tuple[AddedToken, ...], tokens: Container[str]
) -> Settings:
    """Return the settings without all that would make a copy differ from its vocabulary's file."""
    contents = {token.content for token in added}
    unwanted = {"auto_map"}
    unwanted |= {key for key, t in role_tokens(settings).items() if t.content not in tokens}
    if not set(listed_tokens(settings).values()) <= set(added):
        unwanted.add(LISTED_TOKENS)
    copy = {key: value for key, value in settings.items() if key not in unwanted}
    for key in (_EXTRAS, _OLDER_EXTRAS):
        if isinstance(copy.get(key), list):
            copy[key] = [value for value in copy[key] if _token(value).content in contents]
    return copy


@cache
def _model_types() -> dict[str, str]:
    """Return the class of each model type. A type that overrules the configs ends with "!"."""
    lines = Path(__file__).with_name("model_types.txt").read_text().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {model_type: name for name, *types in rows for model_type in types}


def is_class_of_transformers(name: str) -> bool:
    """Tell whether transformers has a class of this name."""
    return name in _model_types().values()


def _plain_name(name: object) -> str | None:
    """Return the one name that we use for a class."""
    if not isinstance(name, str) or not name:
        return None
    name = name.removesuffix("Fast")
    return GENERIC_CLASS if name in _GENERIC_NAMES else name


def _choose_class(settings: Settings, model_config: Settings) -> str | None:
    """Name the class that AutoTokenizer takes."""
    named = _plain_name(settings.get("tokenizer_class") or model_config.get("tokenizer_class"))
    model_type = model_config.get("model_type")
    if not isinstance(model_type, str):
        return named
    overruling = _plain_name(_model_types().get(f"{model_type}!"))
    usual = overruling or _plain_name(_model_types().get(model_type))
    if named is None:
        return usual or GENERIC_CLASS
    if "AutoTokenizer" in str(settings.get("auto_map")):  # the model brings its own code
        return named
    return usual if overruling or usual == GENERIC_CLASS else named
