"""The layering of src/ that docs/internals/architecture.md describes."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SRC = ROOT / "src"
LAYERS = re.search(r"^set\(layers (.*)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)[1].split()
SOURCES = {
    path.relative_to(SRC): path.read_text()
    for path in sorted(SRC.rglob("*"))
    if path.suffix in (".c", ".cpp", ".h")
}
# Pairs of a file and a header that it includes. Generated headers are left out.
INCLUDES = [
    (file, Path(header))
    for file, text in SOURCES.items()
    for header in re.findall(r'^#include "(.+)"', text, re.M)
    if Path(header) in SOURCES
]


def describe(includes):
    return [f"{file} includes {header}" for file, header in includes]


def test_every_folder_of_src_is_a_layer():
    assert {file.parts[0] for file in SOURCES} == set(LAYERS)


def test_a_layer_includes_only_the_layers_before_it():
    rank = {file: LAYERS.index(file.parts[0]) for file in SOURCES}
    assert len(INCLUDES) > len(SOURCES)
    assert not describe((file, header) for file, header in INCLUDES if rank[header] > rank[file])


def test_no_folders_include_each_other():
    uses = defaultdict(dict)
    for file, header in INCLUDES:
        if file.parent != header.parent:
            uses[file.parent][header.parent] = file, header
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1]
        steps = (uses[user][used] for used, user in pairwise(cycle))
        pytest.fail("\n".join(["these form a cycle:", *describe(steps)]), pytrace=False)


def test_hostmath_uses_only_the_engines_thread_and_buffer_pools():
    assert not describe(
        (file, header)
        for file, header in INCLUDES
        if file.is_relative_to("hostmath")
        and header.is_relative_to("engine")
        and not header.is_relative_to("engine/pool")
    )


def test_the_environment_is_read_in_one_place():
    """cudawrap is a C library that stands alone, and isolation only forwards to libc."""
    readers = {file for file, text in SOURCES.items() if re.search(r"\b(secure_)?getenv\(", text)}
    exempt = {Path("loader/cudawrap"), Path("support/isolation")}
    ours = {str(file) for file in readers if file.parent not in exempt}
    assert ours == {"support/environment.h"}
