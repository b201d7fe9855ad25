"""Writes the page that says which functions work and which refuse."""

from apigen.catalog import Library
from apigen.emit_library import Bindings


def coverage_page(libraries: dict[Library, Bindings]) -> list[str]:
    summary = ["| Library | Implemented | Exported |", "|---|---:|---:|"]
    sections = []
    for library, bindings in libraries.items():
        working = [f"`{symbol}`" for symbol, target in bindings.items() if target]
        refused = [f"`{symbol}`" for symbol, target in bindings.items() if not target]
        summary.append(f"| {library.soname} | {len(working)} | {len(bindings)} |")
        sections += ["", f"## {library.soname}", "", f"Implemented: {', '.join(working) or 'none'}"]
        sections += ["", f"Refused: {', '.join(refused) or 'none'}"]
    note = "An implemented function may still refuse some arguments, and then says which."
    return ["# API coverage", "", note, "", *summary, *sections]
