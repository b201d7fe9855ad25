"""Describes each function's parameters and result for the tracer: see src/observe/trace.

A value is NAME:TYPE BYTES[xCOUNT][:ENUMERATION], with a letter of `Type` in signature.h.
"""

import re
from contextlib import suppress

from apigen import catalog
from apigen.prototypes import without_attributes
from apigen.table import Function, Preprocessor, Surface

_BUILTIN = {"void": "v0", "char": "i1", "short": "i2", "float": "f4", "double": "f8", "bool": "u1"}
_INTEGER = {"signed", "unsigned", "int", "long", "short", "char"}
_ENUM = re.compile(r"\benum\s*(\w*)\s*(?::[\w\s]+)?{([^}]*)}\s*(\w*)")
_ALIAS = re.compile(r"\btypedef\s+([\w\s*]+?[\s*])(\w+)\s*;")
_CALLBACK = re.compile(r"\btypedef\s[^;(){}]*\(\s*\*\s*(\w+)\s*\)|}\s*\*\s*(\w+)\s*;")
_MAKES = re.compile("Create|Alloc|Malloc|Get|Load|Init|Instantiate|Open|Add|Reserve")
_NAMES_TEXT = re.compile("name|symbol|path|busid", re.I)


def _enumerators(body: str) -> dict[int, str]:
    """The first name of each value. One that is an expression is left out."""
    names: dict[int, str] = {}
    value: int | None = -1
    for item in body.split(","):
        name, _, given = (part.strip() for part in item.partition("="))
        value = None if given or value is None else value + 1
        with suppress(ValueError):
            value = int(given.rstrip("uUlL"), 0)
        if name.isidentifier() and value is not None:
            names.setdefault(value, name)
    return names


class Types:
    """The types that an API's headers define."""

    def __init__(self, text: str) -> None:
        text = without_attributes(re.sub(r"^\s*#.*$", "", text, flags=re.M))
        self.enumerations = {
            name: _enumerators(body)
            for tag, body, alias in _ENUM.findall(text)
            for name in filter(None, (tag, alias))
        }
        self._aliases = {name: meaning for meaning, name in _ALIAS.findall(text)}
        self._aliases |= {"".join(names): "void*" for names in _CALLBACK.findall(text)}

    def code(self, spelling: str) -> str:
        if "*" in spelling:
            return "p8"
        words = set(spelling.split()) - {"const", "volatile", "struct", "enum", "union"}
        if words <= _INTEGER:
            size = "8" if "long" in words else "2" if "short" in words else "4"
            return ("u" if "unsigned" in words else "i") + ("1" if "char" in words else size)
        (name,) = words
        if known := _BUILTIN.get(name) or catalog.VALUE_TYPES.get(name):
            return known
        if name in self.enumerations:
            return f"i4:{name}"
        if name not in self._aliases or name in self._aliases[name].split():
            raise ValueError(f"{name} is passed by value; add it to VALUE_TYPES in catalog.py")
        return self.code(self._aliases[name])

    def values(self, function: Function) -> list[str]:
        prototype = function.prototype
        values = [f"result:{self.code(prototype.result)}"]
        for index, spelling in enumerate(prototype.parameters):
            name, code = prototype.names[index] or f"arg{index}", self.code(spelling)
            if spelling == "const char*" and _NAMES_TEXT.search(name):
                code = "s8"
            elif index == 0 and _MAKES.search(function.symbol) and self._holds_address(spelling):
                code = "h8"
            values.append(f"{name}:{code}")
        return values

    def _holds_address(self, spelling: str) -> bool:
        if spelling.endswith("*") and "const" not in spelling:
            with suppress(ValueError):  # A pointer to a structure.
                return self.code(spelling[:-1]) == "p8"
        return False


def signature_lines(surface: Surface, preprocessor: Preprocessor) -> list[str]:
    api = surface.api
    types = Types("".join(preprocessor.run(api, lines) for lines in (*api.hidden, api.headers)))
    rows = {symbol: types.values(function) for symbol, function in surface.functions.items()}
    used = {value.split(":")[2] for row in rows.values() for value in row if value.count(":") == 2}
    for name in sorted(used):
        rows[f":{name}"] = [f"{code}={word}" for code, word in types.enumerations[name].items()]
    return [" ".join((api.name, key, *row)) for key, row in rows.items()]


def signatures_source(surfaces: dict[str, Surface], preprocessor: Preprocessor) -> list[str]:
    lines = (line for each in surfaces.values() for line in signature_lines(each, preprocessor))
    head = 'namespace softwarp::observe::trace { extern const char* const kSignatures = R"('
    return [head, *lines, ')"; }']
