"""Any other split pattern, on Oniguruma: the engine that tokenizers uses, dialect and all."""

from tokenmill import _native
from tokenmill.errors import UsageError


def regex_splitter(regex: str) -> _native.Splitter:
    # The package's own `search` copies the whole text for each match. So the core calls the C
    # library inside it directly, which also frees the GIL.
    import onigurumacffi
    from _onigurumacffi import ffi, lib

    try:
        compiled = onigurumacffi.compile(regex)
    except onigurumacffi.OnigError as error:
        raise UsageError(
            f"the regex {regex!r} does not compile: {error}", "It takes Oniguruma's syntax."
        ) from None
    # Assigning to typed pointers checks that the signatures are those of regex_splitter.h.
    signatures = {
        "onigcffi_search": "int(**)(regex_t*, OnigUChar*, size_t, size_t, OnigRegion*, unsigned)",
        "onig_region_new": "OnigRegion*(**)()",
        "onigcffi_region_free": "void(**)(OnigRegion*)",
    }
    functions = [ffi.new(type_, ffi.addressof(lib, name))[0] for name, type_ in signatures.items()]
    addresses = [int(ffi.cast("uintptr_t", pointer)) for pointer in (compiled._regex_t, *functions)]
    return _native.RegexSplitter(compiled, addresses)
