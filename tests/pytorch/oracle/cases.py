"""A call of one ATen operator as plain data, which any PyTorch process can repeat."""

import contextlib
import lzma
import pickle
from dataclasses import dataclass, replace

import torch

FORMAT = 1


@dataclass(frozen=True)
class Stored:
    """A strided tensor. `data` is the memory from its first element to its last."""

    dtype: torch.dtype
    shape: tuple
    strides: tuple
    device: str
    data: bytes

    @classmethod
    def of(cls, tensor, device=None):
        """It needs no kernel, only a transfer."""
        tensor = tensor.detach()
        shape, strides = tuple(tensor.shape), tensor.stride()
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        span = tensor.as_strided([last + 1 if tensor.numel() else 0], [1]).cpu()
        data = span.resolve_conj().resolve_neg().view(torch.uint8).numpy().tobytes()
        return cls(tensor.dtype, shape, strides, device or tensor.device.type, data)

    def tensor(self, device=None):
        device = device or self.device
        if not self.data:
            return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=device)
        span = torch.frombuffer(bytearray(self.data), dtype=self.dtype).to(device, copy=True)
        return span.as_strided(self.shape, self.strides)


def transform(value, kind, function):
    """`value` with `function` applied to each leaf of this kind."""
    if isinstance(value, list | tuple):
        return [transform(item, kind, function) for item in value]
    if isinstance(value, dict):
        return {name: transform(item, kind, function) for name, item in value.items()}
    return function(value) if isinstance(value, kind) else value


def leaves(value):
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


@dataclass(frozen=True)
class Case:
    operator: str  # Such as "add.Tensor".
    arguments: dict  # By their names in the schema.
    kind: str  # What is special about its values, such as "edges".
    source: str  # The entry of op_db, or the program, that made the call.

    @property
    def function(self):
        name, overload = self.operator.split(".")
        return getattr(getattr(torch.ops.aten, name), overload)

    @property
    def name(self):
        """The name that all overloads and in-place variants share."""
        return self.operator.partition(".")[0].removesuffix("_")

    def tensors(self):
        return [leaf for leaf in leaves(self.arguments) if isinstance(leaf, Stored)]

    def changed(self, kind, /, **arguments):
        return replace(self, kind=kind, arguments=self.arguments | arguments)

    def describe(self):
        def show(tensor):
            place = "" if tensor.device == "cuda" else " on the CPU"
            return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}{place}"

        shown = transform(self.arguments, Stored, show)
        return f"{self.operator}({', '.join(f'{k}={v}' for k, v in shown.items())})"

    def run(self):
        """Makes the call. Returns the results and then the written arguments, or a Failure."""
        torch.manual_seed(1234)
        schema = self.function._schema
        names = [each.name for each in schema.arguments]
        arguments = {
            # A release may rename an argument.
            name if name in names else names[place]: transform(value, Stored, Stored.tensor)
            for place, (name, value) in enumerate(self.arguments.items())
        }
        try:
            result = self.function(**arguments)
            torch.cuda.synchronize()
        except Exception as error:
            return Failure("assert" if "device-side assert" in str(error) else "error", str(error))
        written = [
            arguments.get(each.name)
            for each in schema.arguments
            if each.name.startswith("running_") or (each.is_write and not schema.returns)
        ]
        return transform(list(leaves([result, written])), torch.Tensor, Stored.of)


@dataclass(frozen=True)
class Failure:
    kind: str  # "error", a device-side "assert", or a "crash" of the process.
    message: str


def opened(path, mode):
    return (lzma.open if path.suffix == ".xz" else open)(path, mode)


def save(path, items):
    with opened(path, "wb") as file:
        pickle.dump({"version": FORMAT, "torch": str(torch.__version__)}, file)
        for item in items:
            pickle.dump(item, file)


def load(path):
    with opened(path, "rb") as file, contextlib.suppress(EOFError):
        if (version := pickle.load(file)["version"]) != FORMAT:
            raise SystemExit(f"{path} has format {version}, not {FORMAT}; record it again")
        while True:
            yield pickle.load(file)
