"""Describes each function's parameters and result for the tracer: see src/observe/trace.

A value is NAME:TYPE BYTES[xCOUNT][:ENUMERATION], with a letter of `Type` in signature.h.
"""

import re
from collections.abc import Iterable

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from apigen.catalog import Api
from apigen.headers import Headers, first_names, is_array
from apigen.table import declared_functions

_FORMS = {
    getattr(TypeKind, kind): form
    for form, kinds in {
        "f": "FLOAT DOUBLE",
        "i": "CHAR_S SCHAR SHORT INT LONG LONGLONG ENUM",
        "u": "BOOL UCHAR USHORT UINT ULONG ULONGLONG",
        "p": "POINTER",
    }.items()
    for kind in kinds.split()
}
_CREATES = re.compile("Create|Alloc|Malloc|Get|Load|Init|Instantiate|Open|Add|Reserve")
_NAMES_TEXT = re.compile("name|symbol|path|busid", re.I)


def _is_address(kind: Type) -> bool:
    is_pointer = kind.get_canonical().kind == TypeKind.POINTER or is_array(kind.get_canonical())
    return is_pointer or kind.spelling == "CUdeviceptr"


def _field_type(field: Cursor) -> Type:
    """A union, as in CUmemLocation, is shown as its first member if that fills it."""
    kind = field.type.get_canonical()
    if kind.get_declaration().kind != CursorKind.UNION_DECL:
        return kind
    first = _field_type(next(kind.get_fields()))
    return first if first.get_size() == kind.get_size() else kind


def _structure_code(structure: Type) -> str:
    """Scalar fields of one size are shown one by one. Any other structure is opaque words."""
    fields = [_field_type(field) for field in structure.get_fields()]
    if len({each.get_size() for each in fields}) == 1 and all(e.kind in _FORMS for e in fields):
        return f"{_FORMS[fields[-1].kind]}{fields[0].get_size()}x{len(fields)}"
    return f"o8x{(structure.get_size() + 7) // 8}"


class _Signatures:
    """The rows of one API: its functions, and the enumerations that they pass."""

    def __init__(self) -> None:
        self.enumerations: dict[str, dict[int, str]] = {}

    def _code(self, written: Type) -> str:
        kind = written.get_canonical()
        if _is_address(written):
            return "p8"
        if kind.kind == TypeKind.VOID:
            return "v0"
        if kind.kind == TypeKind.RECORD:
            return _structure_code(kind)
        code = f"{_FORMS[kind.kind]}{kind.get_size()}"
        if kind.kind != TypeKind.ENUM:
            return code
        enumeration = kind.get_declaration()
        if enumeration.spelling not in self.enumerations:
            self.enumerations[enumeration.spelling] = first_names(enumeration)
        return f"{code}:{enumeration.spelling}"

    def values(self, function: Cursor) -> list[str]:
        values = [f"result:{self._code(function.result_type)}"]
        for index, parameter in enumerate(function.get_arguments()):
            name, kind = parameter.spelling or f"arg{index}", parameter.type
            code = self._code(kind)
            if kind.spelling == "const char *" and _NAMES_TEXT.search(name):
                code = "s8"
            elif index == 0 and _CREATES.search(function.spelling) and _receives_address(kind):
                code = "h8"
            values.append(f"{name}:{code}")
        return values


def _receives_address(kind: Type) -> bool:
    target = kind.element_type if is_array(kind) else kind.get_pointee()
    return "const" not in kind.spelling and _is_address(target)


def _signature_lines(api: Api, headers: Headers) -> list[str]:
    signatures = _Signatures()
    functions = declared_functions(api, headers)
    rows = {symbol: signatures.values(functions[symbol]) for symbol in sorted(functions)}
    for name, values in sorted(signatures.enumerations.items()):
        rows[f":{name}"] = [f"{value}={word}" for value, word in values.items()]
    return [" ".join((api.name, key, *row)) for key, row in rows.items()]


def signatures_source(apis: Iterable[Api], headers: Headers) -> list[str]:
    lines = (line for api in apis for line in _signature_lines(api, headers))
    head = 'namespace softwarp::observe::trace { extern const char* const kSignatures = R"('
    return [head, *lines, ')"; }']
