"""Reads the declarations of NVIDIA's C headers, with libclang."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit, Type, TypeKind

from apigen import catalog
from apigen.prototypes import Prototype

_TYPE_KINDS = (CursorKind.TYPEDEF_DECL, CursorKind.STRUCT_DECL, CursorKind.ENUM_DECL)
_ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
# Under -default-stream per-thread, these macros add a suffix to the name that they are given.
_STREAM_MACRO = re.compile(r"__CUDA\w+_PT(?:SZ|DS)")


def is_array(kind: Type) -> bool:
    return kind.kind in _ARRAYS


def _spelling(kind: Type) -> str:
    """A parameter's type, in which an array has become the pointer that is passed."""
    if is_array(kind):
        return re.sub(r"\s*\[\d*\]", "*", kind.spelling).replace(" *", "*")
    return str(kind.spelling.replace(" *", "*"))


def prototype_of(function: Cursor) -> Prototype:
    parameters = list(function.get_arguments())
    return Prototype(
        _spelling(function.result_type),
        tuple(_spelling(each.type) for each in parameters),
        tuple(each.spelling for each in parameters),
    )


def enumerators(enumeration: Cursor) -> dict[str, int]:
    constants = (c for c in enumeration.get_children() if c.kind == CursorKind.ENUM_CONSTANT_DECL)
    return {each.spelling: each.enum_value for each in constants}


def first_names(enumeration: Cursor) -> dict[int, str]:
    """The first name of each value."""
    names: dict[int, str] = {}
    for name, value in enumerators(enumeration).items():
        names.setdefault(value, name)
    return names


class Declarations:
    """What one translation unit declares at file scope, by name."""

    def __init__(self, unit: TranslationUnit) -> None:
        self.functions: dict[str, Cursor] = {}  # Only those that a library must export.
        self.types: dict[str, Cursor] = {}
        self._macros: dict[str, Cursor] = {}
        for cursor in self._file_scope(unit.cursor):
            if cursor.kind == CursorKind.MACRO_DEFINITION:
                self._macros[cursor.spelling] = cursor
            elif cursor.kind in _TYPE_KINDS:
                self.types[cursor.spelling] = cursor
            elif cursor.kind == CursorKind.FUNCTION_DECL and cursor.mangled_name == cursor.spelling:
                self.functions[cursor.spelling] = cursor

    def _file_scope(self, parent: Cursor) -> Iterator[Cursor]:
        for cursor in parent.get_children():
            if cursor.kind == CursorKind.LINKAGE_SPEC:
                yield from self._file_scope(cursor)
            else:
                yield cursor

    def enumeration(self, name: str) -> Cursor:
        """By its tag or a typedef's name."""
        return self.types[name].type.get_canonical().get_declaration()

    def renames(self, prefix: str) -> dict[str, str]:
        """Macros that stand for another name, such as cuMemAlloc for cuMemAlloc_v2."""
        found = {}
        for name in filter(re.compile(prefix).match, self._macros):
            match [token.spelling for token in self._macros[name].get_tokens()]:
                case [_, target]:
                    found[name] = target
                case [_, macro, "(", target, ")"] if _STREAM_MACRO.fullmatch(macro):
                    found[name] = target
        return {name: target for name, target in found.items() if name != target}


class Headers:
    """The headers of the SDK folder."""

    def __init__(self, compiler: str, sdk: Path) -> None:
        # libclang comes without a compiler's own headers, such as stddef.h.
        query = [compiler, "-print-file-name=include"]
        self._builtin = subprocess.check_output(query, text=True).strip()
        self._sdk = sdk
        self.read = cache(self._read)

    def _read(self, toolkit: str, lines: tuple[str, ...]) -> Declarations:
        """Each of `lines` is a header's name or a directive. `toolkit` is a folder of the SDK."""
        source = "\n".join(line if line[0] == "#" else f"#include <{line}>" for line in lines)
        foreign = [(f"/foreign/{name}", text) for name, text in catalog.FOREIGN_HEADERS.items()]
        include = self._sdk / toolkit / "include"
        unit = Index.create().parse(
            "api.cpp",
            ["-w", "-ferror-limit=0", f"-I{include}", "-I/foreign", "-isystem", self._builtin],
            [("api.cpp", source), *foreign],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
            | TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
        )
        errors = [str(each) for each in unit.diagnostics if each.severity >= Diagnostic.Error]
        if errors and lines != catalog.COMPILER_HEADERS:
            raise ValueError("\n".join([f"cannot read {', '.join(lines)}:", *errors]))
        return Declarations(unit)
