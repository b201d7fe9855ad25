"""mma, wgmma and WMMA. Fragments are filled with values directly, so no layout is assumed.

Small integers make every sum exact, and so test the layouts. Random values show how sums round,
and fragments that each hold one edge value show what becomes of those.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .driver import driver, entry
from .formats import FLOATS, pack, unpack, width
from .inputs import between, random_bytes, scattered
from .probe import Array, Probe, Values, array

TILE_BYTES = 8192  # Holds a wgmma operand of 64 rows, each as long as the widest swizzle.


class MmaCase(NamedTuple):
    name: str
    ptx: str
    threads: int
    operands: list[tuple[str, int]]  # The type of C, A and B, and their bytes for each thread.


def stored_as(type_name: str) -> str:
    return {"tf32": "f32"}.get(type_name, type_name)


def fill(type_name: str, size: int, dataset: str, seed: str) -> bytes:
    if type_name not in FLOATS:
        return random_bytes(seed, size)
    kind, count = FLOATS[type_name], size * 8 // width(type_name)
    if dataset == "integers":
        small = [kind.encode(value) for value in range(-3, 4)]
        return pack(type_name, [small[die % 7] for die in random_bytes(seed, count)])
    return pack(type_name, scattered(kind, 2 if dataset == "random" else 14, seed, count))


def edge_values(type_name: str) -> list[int]:
    kind = FLOATS[type_name]
    return [0, 1, 1 << kind.fraction_bits, kind.encode(-1), kind.largest, kind.largest + 1]


def run(mma_case: MmaCase) -> Values:
    kernel, values = driver().load(mma_case.ptx), {}
    accumulator_type, input_type = mma_case.operands[0][0], mma_case.operands[1][0]
    if accumulator_type not in FLOATS:
        rules = {"integers": "bits"}
    else:
        rounding = {"f64": "f64 sums", "f16": "f16 mma"}.get(accumulator_type, "f32 mma")
        rounding = "fp8 sums" if width(input_type) == 8 else rounding
        rules = {"integers": "equal", "random": rounding, "wide range": rounding}
    for dataset, rule in rules.items():
        blocks = 1 if dataset == "integers" else 256 // mma_case.threads
        buffers = [
            fill(t, size * mma_case.threads * blocks, dataset, f"{dataset} {position}")
            for position, (t, size) in enumerate(mma_case.operands)
        ]
        result = driver().launch(kernel, buffers, blocks, mma_case.threads)
        values[dataset] = array(Array(accumulator_type, result), rule)
    if accumulator_type in FLOATS:
        c, a, b = (edge_values(t) for t, _ in mma_case.operands)
        cases = [(0, x, y) for x, y in itertools.product(a, b)] + [(z, 0, 0) for z in c]
        columns = [
            Array(t, pack(t, words)) for (t, _), words in zip(mma_case.operands, zip(*cases))
        ]
        buffers = [
            b"".join(pack(t, [w]) * (size * mma_case.threads * 8 // width(t)) for w in words)
            for (t, size), words in zip(mma_case.operands, zip(*cases))
        ]
        words = unpack(
            accumulator_type, driver().launch(kernel, buffers, len(cases), mma_case.threads)
        )
        firsts = Array(accumulator_type, pack(accumulator_type, words[:: len(words) // len(cases)]))
        values["edges"] = array(firsts, "rounded", columns)
    return values


def fragment(name: str, type_name: str, size: int) -> tuple[str, str, str]:
    """The statements that load a thread's `size` bytes, their vector, and those that store them."""
    register = type_name if type_name in ("f32", "f64") and name == "c" else "b32"
    register = "f64" if type_name == "f64" else register
    offsets = range(0, size, width(register) // 8)
    loads = "".join(
        f".reg .{register} {name}{i}; ld.global.{register} {name}{i}, [my_{name}+{i}];\n"
        for i in offsets
    )
    stores = "".join(f"st.global.{register} [my_{name}+{i}], {name}{i};\n" for i in offsets)
    return loads, "{" + ", ".join(f"{name}{i}" for i in offsets) + "}", stores


def mma(
    m: int, k: int, types: str, before: str = "", after: str = "", sparse: bool = False
) -> MmaCase:
    c, a, b = map(stored_as, types.split("."))
    elements = m * 8, m * k // (1 + sparse), k * 8
    operands = [(t, count * width(t) // 256) for t, count in zip((c, a, b), elements)]
    loads, vectors, stores = zip(*(fragment(n, *each) for n, each in zip("cab", operands)))
    opcode = "mma.sp::ordered_metadata" if sparse else "mma"
    name = f"{opcode}.sync.aligned.m{m}n8k{k}.row.col{before}.{types}.{c}{after}"
    body = f"""{"".join(loads)} .reg .b32 pattern; mov.b32 pattern, 0x4e84d9c4;
        {name} {", ".join([*vectors, vectors[0]])}{", pattern, 0" if sparse else ""};
        {stores[0]}"""
    return MmaCase(name, entry(body, dict(zip("cab", (s for _, s in operands)))), 32, operands)


def wgmma(types: str, swizzle: int = 0, a_in_registers: bool = False) -> MmaCase:
    c, a, b = map(stored_as, types.split("."))
    share = TILE_BYTES // 128
    operands = [(c, width(c)), (a, 16 if a_in_registers else share), (b, share)]
    body, accumulators, stores = fragment("c", *operands[0])
    body += ".reg .b32 r, word; .reg .pred keep; setp.eq.u32 keep, thread, thread;\n"
    inputs = []
    for name, (t, size) in zip("ab", operands[1:]):
        if size != share:
            loads, vector, _ = fragment(name, t, size)
            body += loads
            inputs.append(vector)
            continue
        # The descriptor's fields are the manual's "Matrix Descriptor Format", in units of 16 bytes.
        mode, stride = {0: (0, 256), 128: (1, 1024), 64: (2, 512), 32: (3, 256)}[swizzle]
        body += f""".shared .align 1024 .b8 tile_{name}[{TILE_BYTES}]; .reg .b64 {name};
            mov.u32 r, tile_{name}; bfe.u32 word, r, 4, 14; cvt.u64.u32 {name}, word;
            or.b64 {name}, {name}, {128 >> 4 << 16 | stride >> 4 << 32 | mode << 62:#x};
            mad.lo.u32 r, thread, {share}, r;\n"""
        for i in range(0, share, 4):
            body += f"ld.global.b32 word, [my_{name}+{i}]; st.shared.b32 [r+{i}], word;\n"
        inputs.append(name)
    options = ["keep"] + ["1", "1"] * (c != "s32") + ["0"] * (2 - a_in_registers) * (width(a) == 16)
    name = f"wgmma.mma_async.sync.aligned.m64n16k{256 // width(a)}.{types}"
    body += f"""fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
        {name} {", ".join([accumulators, *inputs, *options])};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n{stores}"""
    name += f" swizzle {swizzle}" * bool(swizzle) + " A in registers" * a_in_registers
    return MmaCase(name, entry(body, dict(zip("cab", (s for _, s in operands)))), 128, operands)


def mma_cases(sm: int) -> Iterator[MmaCase]:
    if sm >= 75:
        yield from (mma(16, 8, f"{c}.f16.f16") for c in ("f16", "f32"))
        yield mma(8, 16, "s32.s8.u8")
        yield mma(8, 32, "s32.s4.u4")
    if sm >= 80:
        yield from (mma(16, 16, types) for types in ("f16.f16.f16", "f32.f16.f16"))
        yield from (mma(16, k, "f32.bf16.bf16") for k in (8, 16))
        yield from (mma(16, k, "f32.tf32.tf32") for k in (4, 8))
        yield mma(8, 4, "f64.f64.f64")
        yield from (mma(16, 32, "s32.s8.s8", mode) for mode in ("", ".satfinite"))
        yield mma(16, 256, "s32.b1.b1", after=".and.popc")
        yield mma(16, 32, "f32.f16.f16", sparse=True)
    if sm >= 89:
        yield from (mma(16, 32, t) for t in ("f32.e4m3.e4m3", "f32.e5m2.e4m3", "f16.e4m3.e4m3"))
    if sm >= 90:
        yield mma(16, 16, "f64.f64.f64")
    if sm == 90:
        yield from map(wgmma, ("f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32"))
        yield from map(wgmma, ("f32.e4m3.e4m3", "f32.e5m2.e4m3", "f16.e4m3.e4m3", "s32.s8.u8"))
        yield from (wgmma("f32.f16.f16", swizzle) for swizzle in (32, 64, 128))
        yield wgmma("f32.bf16.bf16", a_in_registers=True)


def layout(name: str, result: str, size: int, operand: str, matrix: Array) -> Probe:
    """Shows which elements of `matrix` each thread gets, in `size` bytes of type `result`."""
    loads, vector, stores = fragment("c", result, size)
    body = f"""{loads} .shared .align 16 .b8 tile[512]; .reg .b32 row, w<4>; .reg .u64 mine;
        mad.wide.u32 mine, thread, 16, my_a; ld.global.v4.b32 {{w0, w1, w2, w3}}, [mine];
        mov.u32 row, tile; mad.lo.u32 row, thread, 16, row;
        st.shared.v4.b32 [row], {{w0, w1, w2, w3}}; bar.sync 0;
        {name} {vector}, {operand};\n{stores}"""
    ptx = entry(body, {"c": size, "a": 0})

    def run_load() -> Values:
        held = driver().launch(driver().load(ptx), [bytes(32 * size), matrix.data], 1, 32)
        return {"fragments": array(Array(matrix.type, held))}

    return Probe(name, run_load, ptx)


def wmma_probe() -> Probe:
    """Volta's only portable form. Its matrices are in memory, so it needs no layout either."""
    shape = "sync.aligned.row.m16n16k16.global"
    a, b, c = ("{" + ", ".join(f"{name}{i}" for i in range(8)) + "}" for name in "abc")
    body = f""".reg .b32 a<8>, b<8>; .reg .f32 c<8>;
        wmma.load.a.{shape}.f16 {a}, [my_a]; wmma.load.b.{shape}.f16 {b}, [my_b];
        wmma.load.c.{shape}.f32 {c}, [my_c];
        wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {c}, {a}, {b}, {c};
        wmma.store.d.{shape}.f32 [my_c], {c};"""
    ptx = entry(body, dict.fromkeys("cab", 0))

    def run_wmma() -> Values:
        types = {"c": "f32", "a": "f16", "b": "f16"}
        buffers = [pack(t, between(t, -2, 2, name, 256)) for name, t in types.items()]
        result = driver().launch(driver().load(ptx), buffers, 1, 32)
        return {"random": array(Array("f32", result), "f32 mma")}

    return Probe("wmma.mma.m16n16k16.f32.f32", run_wmma, ptx)


def probes(sm: int) -> Iterator[Probe]:
    for mma_case in mma_cases(sm):
        yield Probe(mma_case.name, functools.partial(run, mma_case), mma_case.ptx)
    halves, words = (Array(t, pack(t, range(512))) for t in ("u16", "u32"))
    if sm >= 70:
        yield wmma_probe()
        for order in ("row", "col"):
            shape = f"sync.aligned.{order}.m16n16k16.global"
            yield layout(f"wmma.load.a.{shape}.f16", "f16", 32, "[my_a]", halves)
            yield layout(f"wmma.load.b.{shape}.f16", "f16", 32, "[my_a]", halves)
            yield layout(f"wmma.load.c.{shape}.f32", "f32", 32, "[my_a]", words)
    if sm >= 75:
        for way in ("", ".trans"):
            yield layout(
                f"ldmatrix.sync.aligned.m8n8.x4{way}.shared.b16", "f16", 16, "[row]", halves
            )
