"""Which card this is, and all that the driver and NVML say of its model."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

from .driver import Library, driver
from .probe import Probe, Values, scalar

# CUdevice_attribute values that depend on the card's slot: PCI address, board group, NUMA nodes.
PLACE = {33, 34, 50, 85, 131, 134}
# These depend on the host: a watchdog, modes, Linux's memory management, RDMA, fabrics and MPS.
OF_THE_HOST = {17, 20, 88, 100, 110, 116, 117, 118, 119, 124, 128, 130, 132, 133, 140, 143, 146}
NVML_NOT_SUPPORTED = 3


def identity() -> Values:
    name = ctypes.create_string_buffer(256)
    driver().call("cuDeviceGetName", name, len(name), driver().device)
    virtual = b"/libsoftwarp.so" in Path("/proc/self/maps").read_bytes()
    return {
        "name": scalar(name.value.decode(), "note"),
        "recorded on": scalar("Softwarp" if virtual else "a card", "note"),
        "driver API": scalar(driver().create(c_int, "cuDriverGetVersion").value, "note"),
        "Python": scalar(platform.python_version(), "note"),
    }


def attributes() -> Values:
    """Queries attributes by number, since the driver may be newer than any header."""
    values = {}
    for number in sorted(set(range(1, 256)) - PLACE):
        value = c_int()
        if not driver().status("cuDeviceGetAttribute", byref(value), number, driver().device):
            values[str(number)] = scalar(value.value, "note" if number in OF_THE_HOST else "bits")
    total = driver().create(c_size_t, "cuDeviceTotalMem_v2", driver().device)
    return {**values, "cuDeviceTotalMem": scalar(total.value, "free memory")}


def nvml() -> Values:
    library = Library("libnvidia-ml.so.1", NVML_NOT_SUPPORTED)
    library.call("nvmlInit_v2")
    text, device = ctypes.create_string_buffer(96), c_void_p()
    driver().call("cuDeviceGetPCIBusId", text, len(text), driver().device)
    library.call("nvmlDeviceGetHandleByPciBusId_v2", text, byref(device))
    library.call("nvmlSystemGetDriverVersion", text, len(text))
    values = {"driver": scalar(text.value.decode(), "note")}

    memory = (c_uint64 * 5)(40 | 2 << 24)  # nvmlMemory_v2_t starts with its size and version.
    if not library.status("nvmlDeviceGetMemoryInfo_v2", device, memory):
        values["total"] = scalar(memory[1])
        values["reserved"] = scalar(memory[2], "free memory")
        values["used"] = scalar(memory[4], "note")
    queries = {
        "highest SM clock": ("MaxClockInfo", 1),
        "highest memory clock": ("MaxClockInfo", 2),
        "default power limit": ("PowerManagementDefaultLimit",),
        "bus width": ("MemoryBusWidth",),
        "architecture": ("Architecture",),
        "cores": ("NumGpuCores",),
    }
    for label, (function, *arguments) in queries.items():
        value = c_uint()
        if not library.status(f"nvmlDeviceGet{function}", device, *arguments, byref(value)):
            values[label] = scalar(value.value)
    return values


def probes(sm: int) -> Iterator[Probe]:
    return (Probe(run.__name__, run) for run in (identity, attributes, nvml))
