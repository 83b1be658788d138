"""`verify`: check that a data set is finished and undamaged."""

import time

from tokenmill.dataset.manifest import Manifest, read_manifest
from tokenmill.dataset.overlap import Overlap, find_overlap
from tokenmill.dataset.scanning import Scanner
from tokenmill.dataset.strays import describe_strays, stray_files
from tokenmill.dataset.verification import Verifier
from tokenmill.errors import InputError, OutputError, reading
from tokenmill.recipe.quantities import format_size, plural
from tokenmill.runtime.limits import usable_cores
from tokenmill.runtime.memory import Memory
from tokenmill.runtime.progress import Progress
from tokenmill.runtime.summary import Summary
from tokenmill.runtime.workers import Workers
from tokenmill.storage.folders import Folder, PathLike, folder_at

_HASHES_HELD = 1 << 20


def run_verify(path: PathLike, progress: Progress) -> Summary:
    """Check every file against the manifest, and look for validation documents in training."""
    started = time.perf_counter()
    folder = folder_at(path)
    manifest = read_manifest(folder)
    try:
        with Workers(min(usable_cores(), Memory.of(None).max_workers)) as pool:
            Verifier(folder, manifest, pool, progress).check()
    finally:
        progress.close()

    summary = Summary("verify")
    _refuse_strays(folder, manifest, summary)
    manifest.describe(summary)
    if manifest.packing:
        summary.notes.append(
            "validation documents were not looked for in training, since packing may cut them"
        )
    elif manifest.validation != "none":
        overlap = _find_overlap(folder, manifest)
        summary.overlap = overlap.count
        if overlap.count:
            summary.warnings.append(overlap.warning())
    size = format_size(sum(record.bytes for record in manifest.files.values()))
    summary.verified = f"{plural(len(manifest.files), 'file')}, {size}: all as the manifest says"
    summary.seconds = round(time.perf_counter() - started, 3)
    return summary


def _find_overlap(folder: Folder, manifest: Manifest) -> Overlap:
    scanner = Scanner(folder, manifest)
    count = manifest.splits[scanner.splits("val")[0]].documents
    try:
        return find_overlap(
            scanner.hashes("val"), scanner.hashes("train"), count, _HASHES_HELD, None
        )
    except OutputError as error:  # this command has no --temp-dir
        raise OutputError(error.problem, "Set TMPDIR to a folder with free space.") from error


def _refuse_strays(folder: Folder, manifest: Manifest, summary: Summary) -> None:
    try:
        with reading(folder):
            strays = stray_files(folder, manifest)
    except InputError as error:  # one may be allowed to read files, but not to list them
        summary.warnings.append(f"stray files could not be looked for: {error.problem}")
        return
    if strays:
        raise InputError(describe_strays(folder, strays), "Move them out of the folder.")
