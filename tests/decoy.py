"""Stands in for a program's own copy of a library that Softwarp also uses."""

import subprocess


def build_decoy(folder, soname, symbols):
    """Builds a library whose `symbols` all abort. It also exports `is_decoy`."""
    source = "int is_decoy;" + "".join(
        f"void {each}(void) {{ __builtin_abort(); }}" for each in symbols
    )
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-", "-o", folder / soname]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / soname
