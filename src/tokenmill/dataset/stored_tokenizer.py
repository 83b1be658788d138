"""The tokenizer that a data set holds."""

from tokenmill.catalog import LAYOUTS
from tokenmill.dataset.manifest import REMEDY, FileRecord, Manifest
from tokenmill.errors import InputError
from tokenmill.models.library import TokenizersModel
from tokenmill.storage.folders import Folder, LocalFolder, downloaded
from tokenmill.tokenizer.files.locate import DATASET_SUBFOLDER, locate
from tokenmill.tokenizer.tokenizer import Tokenizer, spec_of


def stored_tokenizer(folder: Folder, manifest: Manifest) -> Tokenizer:
    """Load a data set's tokenizer, and check that it is the one that made the tokens."""
    names = [name for name in manifest.files if name.startswith(f"{DATASET_SUBFOLDER}/")]
    main = DATASET_SUBFOLDER if names else LAYOUTS[manifest.layout].tokenizer_file
    local = folder.path if isinstance(folder, LocalFolder) else downloaded(folder, names or [main])
    tokenizer = Tokenizer.load(locate(local / main))  # the file as it is
    if not names or tokenizer.fingerprint == manifest.tokenizer.fingerprint:
        return tokenizer
    # With tokenizers 1.0, earlier releases could misspell a special token of a file that the
    # library runs. That changed the fingerprint, and the tokens only if the special was written.
    is_same_file = spec_of(tokenizer).library == TokenizersModel.kind and all(
        (local / name).is_file()
        and FileRecord.of_bytes((local / name).read_bytes()) == manifest.files[name]
        for name in names
    )
    if not is_same_file:
        raise InputError(f"{folder / main} is not the one that made these tokens", REMEDY)
    record = manifest.tokenizer
    pad_id = manifest.packing.pad_id if manifest.packing else None
    for token_id in (record.separator_id, record.start_id, pad_id):
        if token_id is not None and token_id >= len(tokenizer):
            raise InputError(
                f"{folder} was written with the id {token_id}, which its tokenizer does not have",
                "An earlier tokenmill had this fault with tokenizers 1.0. Encode the text again.",
            )
    return tokenizer
