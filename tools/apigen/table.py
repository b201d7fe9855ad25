"""The table of every function of every API, read from the headers."""

import re
from dataclasses import dataclass
from pathlib import Path

from clang.cindex import Cursor

from apigen import catalog
from apigen.catalog import Api, Library
from apigen.headers import Headers, prototype_of
from apigen.prototypes import Prototype

_EXTRA_NAMES = Path(__file__).with_name("extra_names.txt")
_KEYWORDS = {"const", "enum", "struct", "union", "signed", "unsigned"}
_BUILTIN_TYPES = {"bool", "char", "double", "float", "int", "long", "short", "void"}


def without_stream_suffix(symbol: str) -> str:
    return re.sub(r"_pt(?:sz|ds)$", "", symbol)


def split_version(symbol: str) -> tuple[str, int]:
    """cuCtxCreate_v3 gives (cuCtxCreate, 3), and cuInit gives (cuInit, 1)."""
    match = re.fullmatch(r"(\w+?)_v(\d+)", without_stream_suffix(symbol))
    return (match[1], int(match[2])) if match else (without_stream_suffix(symbol), 1)


@dataclass(frozen=True)
class Function:
    symbol: str
    prototype: Prototype
    # The name to define in C++: the symbol, less any stream suffix, and with _v1 added where a
    # macro hides it. None if the prototype needs types that the public headers do not define.
    identifier: str | None


@dataclass(frozen=True)
class Surface:
    """What the headers say of one API."""

    api: Api
    functions: dict[str, Function]
    renames: dict[str, str]


def declared_functions(api: Api, headers: Headers) -> dict[str, Cursor]:
    """Every function of an API, old versions included, and the calls that nvcc generates."""
    units = [(lines, api.prefix) for lines in (*api.hidden, api.headers)]
    if api.family == "Runtime":
        units.append((catalog.COMPILER_HEADERS, catalog.COMPILER_CALLS))
    return {
        name: function
        for lines, prefix in units
        for name, function in headers.read(api.sdk, lines).functions.items()
        if re.match(prefix, name)
    }


def read_surface(api: Api, headers: Headers) -> Surface:
    public = headers.read(api.sdk, api.headers)
    declared = declared_functions(api, headers)
    renames = {old: new for old, new in public.renames(api.prefix).items() if new in declared}
    known_words = public.types.keys() | _KEYWORDS | _BUILTIN_TYPES
    functions = {}
    for symbol in sorted(declared):
        prototype = prototype_of(declared[symbol])
        plain = without_stream_suffix(symbol)
        identifier = f"{plain}_v1" if plain in renames else plain
        definable = prototype.words() <= known_words
        functions[symbol] = Function(symbol, prototype, identifier if definable else None)
    return Surface(api, functions, renames)


def _extra_names(library: Library) -> set[str]:
    names: set[str] = set()
    sonames: list[str] = []
    for line in _EXTRA_NAMES.read_text().splitlines():
        if line.startswith("["):
            sonames = line.strip("[]").split()
        elif not line.startswith("#") and library.soname in sonames:
            names.update(line.split())
    return names


def exports(library: Library, surface: Surface) -> list[str]:
    """Every symbol of a thin library."""
    declared = {name for name in surface.functions if re.match(library.selects, name)}
    return sorted(declared | _extra_names(library))
