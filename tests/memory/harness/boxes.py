"""Random boxes in pitched memory and in arrays, each with a NumPy model of all its bytes."""

from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_array_equal

HOST_KINDS = ("pageable", "pinned", "registered")
DEVICE_KINDS = ("device", "managed", "pool")
ELEMENT = 4  # Of the arrays: one 32-bit channel.


def random_extent(random, dimensions, unit=1):
    """(bytes, rows, slices). Now and then a row is longer than a page."""
    width = int(random.integers(1, 1500 if random.random() < 0.1 else 20)) * unit
    rest = [int(random.integers(1, 6)) if axis < dimensions else 1 for axis in (1, 2)]
    return (width, *rest)


def describe_3d(side, prefix, driver):
    """The fields of a CUDA_MEMCPY3D for one side."""
    if side.kind == "array":
        fields = {"MemoryType": driver.CU_MEMORYTYPE_ARRAY, "Array": side.base}
    elif side.kind in HOST_KINDS:
        fields = {"MemoryType": driver.CU_MEMORYTYPE_HOST, "Host": side.base}
    elif side.kind == "managed":
        fields = {"MemoryType": driver.CU_MEMORYTYPE_UNIFIED, "Device": side.base}
    else:
        fields = {"MemoryType": driver.CU_MEMORYTYPE_DEVICE, "Device": side.base}
    fields |= {"XInBytes": side.x, "Y": side.y, "Z": side.z}
    fields |= {"Pitch": side.pitch, "Height": side.rows}
    return {prefix + name: value for name, value in fields.items()}


def create_array(gpu, width, height=0, depth=0, flags=0):
    if gpu.is_driver:
        form = gpu.cu.CU_AD_FORMAT_UNSIGNED_INT32
        return gpu.cu.cuArray3DCreate.get([(width, height, depth, form, 1, flags)])
    channels = [(32, 0, 0, 0, gpu.cudaChannelFormatKindUnsigned)]
    return gpu.cudaMalloc3DArray.get(channels, (width, height, depth), flags)


@dataclass
class Side:
    """A box at (x, y, z) in a larger block. `base` is the block's address, or its array."""

    gpu: object
    kind: str
    model: np.ndarray
    extent: tuple
    x: int
    y: int
    z: int
    base: int = 0

    @classmethod
    def random(cls, gpu, random, kind, extent, dimensions, unit=1):
        unit = ELEMENT if kind == "array" else unit
        margins = random.integers(0, 4, (2, 3)) * random.integers(0, 2, 3) * (unit, 1, 1)
        margins[:, dimensions:] = 0
        shape = (margins.sum(axis=0) + extent)[::-1]
        model = random.integers(256, size=shape, dtype=np.uint8)
        side = cls(gpu, kind, model, extent, *margins[0].tolist())
        if kind == "array":
            sizes = [side.pitch // ELEMENT, side.rows, len(model)][:dimensions]
            side.base = create_array(gpu, *sizes)
            side.transfer_array(model, "src", "dst")
        else:
            side.base = gpu.put(model, kind)
        return side

    @property
    def pitch(self):
        return self.model.shape[2]

    @property
    def rows(self):
        return self.model.shape[1]

    @property
    def first(self):
        """The address of the box's first byte."""
        return self.base + (self.z * self.rows + self.y) * self.pitch + self.x

    @property
    def box(self):
        width, height, depth = self.extent
        return self.model[self.z :, self.y :, self.x :][:depth, :height, :width]

    def transfer_array(self, values, host, array):
        cu = self.gpu.cu
        fields = dict(zip(("Depth", "Height", "WidthInBytes"), values.shape, strict=True))
        fields |= {f"{host}MemoryType": cu.CU_MEMORYTYPE_HOST, f"{host}Host": values}
        fields |= {f"{host}Pitch": self.pitch, f"{host}Height": self.rows}
        fields |= {f"{array}MemoryType": cu.CU_MEMORYTYPE_ARRAY, f"{array}Array": self.base}
        cu.cuMemcpy3D(fields)

    def check(self):
        """The whole block equals the model, outside the box too."""
        if self.kind == "array":
            self.transfer_array(found := np.empty_like(self.model), "dst", "src")
        else:
            found = self.gpu.read(self.base, self.model.shape)
        assert_array_equal(found, self.model)
