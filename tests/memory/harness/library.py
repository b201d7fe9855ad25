"""Calls into one of the libraries with plain Python values."""

import contextlib
import importlib.util

import numpy as np
import pytest

SONAMES = {"driver": "libcuda.so.1", "runtime13": "libcudart.so.13", "runtime12": "libcudart.so.12"}

# cudaError_t, which CUresult agrees with wherever it has the code.
INVALID_VALUE = 1
OUT_OF_MEMORY = 2
INVALID_PITCH = 12
INVALID_CHANNELS = 20
INVALID_DIRECTION = 21
NO_DEVICE = 100
INVALID_DEVICE = 101
PEER_UNSUPPORTED = 217
INVALID_HANDLE = 400
NOT_FOUND = 500
NOT_READY = 600
ILLEGAL_ADDRESS = 700
PEER_ALREADY_ENABLED = 704
PEER_NOT_ENABLED = 705
ALREADY_REGISTERED = 712
NOT_REGISTERED = 713
NOT_SUPPORTED = 801


class CudaError(Exception):
    def __init__(self, function, code):
        super().__init__(f"{function} returned {code}")
        self.code = code


@contextlib.contextmanager
def fails(code):
    with pytest.raises(CudaError) as caught:
        yield
    assert caught.value.code == code, f"{caught.value}, not {code}"


class Library:
    """`library.name` is a constant, or a function that raises CudaError unless it succeeds.

    A pointer argument may be an address, None, a NumPy array, a dict for a structure or a list for
    an array. Pointers and handles come back as numbers.
    """

    def __init__(self, api, bindings, libraries):
        spec = importlib.util.spec_from_file_location(api, bindings / f"{api}.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self.ffi, self.macros = module.ffi, module.MACROS
        self.symbols = self.ffi.dlopen(str(libraries / SONAMES[api]), self.ffi.RTLD_LAZY)

    def __getattr__(self, name):
        name = self.macros.get(name, name)
        if name.startswith("0x"):
            return int(name, 16)
        symbol = getattr(self.symbols, name)
        return symbol if isinstance(symbol, int) else Function(self.ffi, name, symbol)

    def enumeration(self, name):
        return self.ffi.typeof(name).relements


class Function:
    def __init__(self, ffi, name, symbol):
        self.ffi, self.name, self.symbol = ffi, name, symbol
        self.parameters = ffi.typeof(symbol).args

    def __call__(self, *arguments):
        pairs = zip(arguments, self.parameters, strict=True)
        if code := self.symbol(*(self.convert(value, ctype) for value, ctype in pairs)):
            raise CudaError(self.name, code)

    def get(self, *arguments):
        """Supplies the leading parameters that `arguments` lacks, and returns what they receive."""
        count = len(self.parameters) - len(arguments)
        results = [self.ffi.new(ctype) for ctype in self.parameters[:count]]
        self(*results, *arguments)
        values = [self.plain(result[0]) for result in results]
        return values[0] if count == 1 else values

    def plain(self, value):
        if not isinstance(value, self.ffi.CData):
            return value
        ctype = self.ffi.typeof(value)
        if ctype.kind == "pointer":
            return int(self.ffi.cast("uintptr_t", value))
        if ctype.kind != "array":
            return {name: self.plain(getattr(value, name)) for name, _ in ctype.fields}
        if ctype.item.cname == "char":
            return self.ffi.buffer(value)[:]
        return [self.plain(item) for item in value]

    def convert(self, value, ctype):
        if isinstance(value, np.ndarray):
            value = value.ctypes.data
        if ctype.kind == "struct" or ctype.kind == "union":
            fields = {name: field.type for name, field in ctype.fields}
            if not isinstance(value, dict):
                value = dict(zip(fields, value, strict=True))
            return {name: self.convert(item, fields[name]) for name, item in value.items()}
        if ctype.kind != "pointer":
            return value
        if isinstance(value, dict | list):
            items = value if isinstance(value, list) else [value]
            array = self.ffi.getctype(ctype.item, "[]")
            return self.ffi.new(array, [self.convert(item, ctype.item) for item in items])
        if isinstance(value, bytes):
            return self.ffi.new("char[]", value)
        return self.ffi.cast(ctype, 0 if value is None else value)
