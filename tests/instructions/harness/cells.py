"""Gives each thread of a form 32 bytes of memory, at the address in the register `cell`."""

from instructions.harness.forms import BLOCK

# The `spare` array comes from the forms' kernel.
CELLS = {
    "global": "mad.wide.u32 cell, index, 32, spare;",
    "shared": f""".shared .align 16 .b8 cells[{32 * BLOCK}];
                  mov.u64 cell, cells; mad.wide.u32 cell, thread, 32, cell;""",
    "local": ".local .align 16 .b8 cells[32]; mov.u64 cell, cells;",
}


def cell_in(space):
    """The instructions' state-space modifier, and the set-up. "generic shared" is a space too."""
    generic, _, name = space.rpartition(" ")
    setup = f".reg .u64 cell; {CELLS[name]}"
    return ("", f"{setup} cvta.{name}.u64 cell, cell;") if generic else (f".{name}", setup)
