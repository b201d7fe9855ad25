"""Asks ptxas and a driver which statements are valid for a .target and a .version.

A pattern in statements.txt stands for every choice among its <a|b> alternatives, valid or not.
Registers are named by size: p, c, h, r, d and q hold 1, 8, 16, 32, 64 and 128 bits. In operands,
$0 and $1 are registers for the opcode's first and second type, $w is one twice as wide as the
first, $v is a vector of the first as long as the opcode says, and r*4 is {r, r, r, r}.
"""

import functools
import itertools
import re
import subprocess
from pathlib import Path

TYPE = re.compile(r"pred|(?:[bsuf]|bf|tf)(\d+)(?:x(\d))?|u?e(\d)m(\d)x(\d)")
REGISTERS = {8: "c", 16: "h", 32: "r", 64: "d", 128: "q"}
ABBREVIATIONS = {
    "RND": "<|.rn|.rz>",
    "INT": "<u16|u32|u64|s16|s32|s64|b32|u8|u16x2|s16x2|u8x4|s8x4>",
    "FLT": "<f16|f16x2|bf16|bf16x2|f32|f64>",
    "SCALAR": "<u8|u16|u32|u64|s8|s32|s64|f16|bf16|f32|f64>",
    "MMA": "mma.sync.aligned",
}
DECLARATIONS = (
    ".reg .pred p; .reg .b8 c; .reg .b16 h; .reg .b32 r; .reg .b64 d; .shared .align 16 .b8 s[64];"
)


def bits_of(name):
    size, count, exponent, mantissa, packed = TYPE.fullmatch(name).groups()
    if packed:
        return (4 if int(exponent) + int(mantissa) == 3 else 8) * int(packed)
    return int(size) * int(count or 1) if size else 1


def with_registers(statement):
    modifiers = statement.split()[0].split(".")[1:]
    sizes = [bits_of(name) for name in modifiers if TYPE.fullmatch(name)]
    length = next((name[1:] for name in modifiers if re.fullmatch(r"v\d", name)), None)

    def register(match):
        size = sizes[int(match[1])] if match[1].isdigit() else sizes[0] * (1 + (match[1] == "w"))
        name = "p" if size == 1 else REGISTERS.get(size, "r")
        return f"{name}*{length}" if match[1] == "v" and length else name

    text = re.sub(r"\$(\w)", register, statement)
    text = re.sub(r"(\w)\*(\d+)", lambda m: "{" + ", ".join(m[1] * int(m[2])) + "}", text)
    return f"{{ .reg .b128 q; {text}; }}" if re.search(r"\bq\b", text) else f"{{ {text}; }}"


def expand(pattern):
    for name, alternatives in ABBREVIATIONS.items():
        pattern = pattern.replace(name, alternatives)
    parts = re.split(r"<([^<>]*\|[^<>]*)>", pattern)
    choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
    return [with_registers("".join(choice)) for choice in itertools.product(*choices)]


@functools.cache
def patterns():
    """The statements of each pattern."""
    lines = Path(__file__).with_name("statements.txt").read_text().splitlines()
    return [expand(line) for line in lines if line and not line.startswith("#")]


def module(target, version, statements):
    """The first statement is on line 2."""
    head = f".version {version} .target sm_{target} .address_size 64 .entry k() {{ {DECLARATIONS}"
    return "\n".join([head, *statements, "ret; }\n"])


def assemble(ptxas, target, text):
    """What ptxas prints. Like a driver, it compiles old targets for a newer card."""
    card = target if int(target.rstrip("af")) >= 75 else "75"
    command = [ptxas, "-O0", f"-arch=sm_{card}", "-o", "/dev/null", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def objections(ptxas, target, version, statements):
    """ptxas's errors for each statement that has any. A last bad line spares it from compiling."""
    log = assemble(ptxas, target, module(target, version, [*statements, "mov.u32 r, d;"])).stderr
    found = {}
    for line, message in re.findall(r"line (\d+); (?:error|fatal) *: (.*)", log):
        found.setdefault(int(line) - 2, []).append(message)
    assert min(found, default=-1) >= 0, log
    last = max(found)
    found.pop(len(statements), None)
    # It stops at a syntax error.
    rest = objections(ptxas, target, version, statements[last + 1 :]) if last in found else {}
    return {statements[index]: messages for index, messages in found.items()} | rest
