"""Inputs that are far away: the Hugging Face Hub, HTTP, and any other fsspec URL."""

from tokenmill.corpus.remote.filesystems import locate_in_filesystem
from tokenmill.corpus.remote.hub import HUB_PREFIX, locate_on_hub
from tokenmill.corpus.remote.store import RemoteFolder
from tokenmill.corpus.remote.web import locate_on_web
from tokenmill.corpus.stores import InputFile


def locate(url: str, name: str) -> InputFile | RemoteFolder:
    """`name` is the URL as it may be shown."""
    if url.startswith(HUB_PREFIX):
        return locate_on_hub(url)
    if url.lower().startswith(("http://", "https://")):
        return locate_on_web(url, name)
    return locate_in_filesystem(url, name)
