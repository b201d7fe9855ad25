"""The generator of the API surface."""

import json
import pickle
import re
import shlex
import subprocess

import pytest
from apigen.catalog import CHANGED_TYPES
from apigen.definitions import Definition, Definitions
from apigen.headers import Headers, prototype_of
from apigen.prototypes import Prototype


@pytest.fixture(scope="module")
def surfaces(build_dir):
    return pickle.loads((build_dir / "generated/table.pickle").read_bytes())


def read_header(folder, text):
    (folder / "toolkit/include").mkdir(parents=True)
    (folder / "toolkit/include/api.h").write_text(text)
    return Headers("c++", folder).read("toolkit", ("stddef.h", "api.h"))


def test_prototypes_lose_names_defaults_and_attributes(tmp_path):
    text = """
        struct Box { int side; };
        extern "C" { __attribute__((deprecated("see (this); or that"))) const char * cuName(void);
        int cuMix(unsigned, const float* const rows[], struct Box box, size_t size = 0);
        static inline int cuHelper(int x) { return x; } }
        int cuMix(int overload);
    """
    functions = read_header(tmp_path, text).functions
    assert {name: prototype_of(function) for name, function in functions.items()} == {
        "cuName": Prototype("const char*", ()),
        "cuMix": Prototype("int", ("unsigned int", "const float*const*", "struct Box", "size_t")),
    }


def test_a_header_that_does_not_compile_is_refused(tmp_path):
    with pytest.raises(ValueError, match="unknown type name 'Box'"):
        read_header(tmp_path, 'extern "C" int cuMix(Box box);')


def test_a_definition_serves_the_symbols_that_share_its_layouts(surfaces, tmp_path):
    for api, text in {
        "driver": "CUresult cuEventDestroy(CUevent e) {}\nCUresult\ncuMemcpyHtoD(A a,\n  B b) {}\n"
        "CUresult cuInit(unsigned);\n  cuCtxSynchronize() {}",
        "runtime": "cudaError_t cudaGraphGetEdges(A a) {}\n"
        "cudaError_t cudaPointerGetAttributes() {}",
        "nvml": "nvmlReturn_t nvmlDeviceGetPciInfo(A a) {}",
    }.items():
        (tmp_path / api).mkdir()
        (tmp_path / api / "calls.cpp").write_text(text)
    serving = Definitions(surfaces, tmp_path).serving

    assert serving("driver", "cuEventDestroy") == Definition("driver", "cuEventDestroy_v2")
    assert serving("driver", "cuMemcpyHtoD_v2_ptds") == Definition("driver", "cuMemcpyHtoD_v2")
    assert serving("runtime12", "cudaGraphGetEdges_v2") == Definition(
        "runtime", "cudaGraphGetEdges"
    )
    for api, symbol in [
        ("driver", "cuMemcpyHtoD"),  # It takes a 32-bit pointer.
        ("driver", "cuInit"),
        ("driver", "cuCtxSynchronize"),
        ("runtime12", "cudaGraphGetEdges"),
        ("runtime12", "cudaPointerGetAttributes"),
        ("nvml", "nvmlDeviceGetPciInfo_v2"),
    ]:
        assert serving(api, symbol) is None, symbol


def test_the_list_of_changed_types_holds_all_whose_size_changed(surfaces, nvcc, tmp_path):
    def types(api):
        prototypes = (f.prototype for f in surfaces[api].functions.values() if f.identifier)
        return {word for p in prototypes for word in p.words() if re.match("cuda[A-Z]", word)}

    shared = sorted(types("runtime") & types("runtime12"))
    prints = "".join(f'printf("{name} %zu\\n", sizeof({name}));' for name in shared)
    source = f"#include <cuda_runtime_api.h>\n#include <stdio.h>\nint main() {{ {prints} }}"
    sizes = []
    for sdk in ("cuda12", "cuda13"):
        build = ["c++", "-w", "-I", nvcc.parents[2] / sdk / "include", "-xc++", "-", "-o", sdk]
        subprocess.run(build, input=source, text=True, cwd=tmp_path, check=True)
        sizes.append(set(subprocess.check_output([tmp_path / sdk], text=True).splitlines()))
    assert {line.split()[0] for line in sizes[0] ^ sizes[1]} == CHANGED_TYPES


@pytest.mark.parametrize(("parameter", "compiles"), [("unsigned", True), ("int", False)])
def test_a_definition_must_match_nvidias_prototype(build_dir, tmp_path, parameter, compiles):
    commands = json.loads((build_dir / "compile_commands.json").read_text())
    model = next(each for each in commands if each["file"].endswith("api/driver/version.cpp"))
    words = shlex.split(model["command"])
    source = tmp_path / "definition.cpp"
    source.write_text(
        '#include "api/driver/declarations.h"\n'
        f"namespace softwarp::api::driver {{ CUresult cuInit({parameter}) {{ return {{}}; }} }}"
    )
    check = [*words[: words.index("-o")], "-fsyntax-only", source]
    assert (subprocess.run(check, capture_output=True).returncode == 0) == compiles
