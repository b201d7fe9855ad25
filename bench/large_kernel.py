"""Launch one of compile_times.py's kernels, and check its result. It runs under Softwarp.

python large_kernel.py attention|KIND-INSTRUCTIONS
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import generated
from runners import Cuda
from timing import compare


def launch(name: str) -> None:
    if name == "attention":
        import triton_attention  # Importing Triton takes longer than the other kernels do.

        ptx, case, expected = triton_attention.generate()
    else:
        kind, length = name.split("-")
        ptx, case, expected = generated.generate(kind, int(length))
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (folder / f"{case.file}.ptx").write_text(ptx)
        kernel = Cuda(folder).prepare(case.file, case, cleanup)
        kernel.run()
        compare(name, kernel.read()[0], expected, case.tolerance)


if __name__ == "__main__":
    launch(sys.argv[1])
