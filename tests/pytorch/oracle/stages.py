"""The stages of `make suite S=oracle`, which compares the bridge with PyTorch's own CUDA kernels.

`collect` lists ATen calls, `record` runs them under --torch kernels, and `compare` runs them under
the bridge. `select` cuts a recording down for `make test`.
"""

import argparse
import fnmatch
import itertools
import pickle
import sys
import warnings
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import allowances
import cases
import collection
import edges
import programs
import torch
from comparison import difference
from isolation import outcomes

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.int64]

# How many cases of each kind `select` keeps for one overload and its dtypes.
SUBSET = {"samples": 1, "outliers": 1, "edges": 1, "scalars": 3}


def collect(args):
    sources = [collection.program_steps, collection.op_db_steps]
    found = (collection.collect(each, DTYPES) for each in sources)
    cases.save(args.target, itertools.chain.from_iterable(found))


def record(args):
    collected = list(cases.load(args.source))
    wanted = edges.vary(collected) + collected
    cases.save(args.target, zip(wanted, outcomes(wanted), strict=True))


def select(args):
    """Keeps the first small cases of each operator, kind and dtype, if they compress well."""
    counts = Counter()

    def is_chosen(case, outcome):
        if allowances.skip_reason(case, outcome) or allowances.changed_since_recording(case):
            return False
        dtypes = tuple(each.dtype for each in case.tensors()[:2])
        size = sum(len(each.data) for each in case.tensors())
        if case.kind in programs.PROGRAMS:
            key, limit = (case.name, case.source, dtypes), 1
            accumulates = not edges.is_elementwise(case) and case.name not in ("_to_copy", "clone")
            if not accumulates or (case.kind == "long sums" and dtypes[:1] != (torch.float16,)):
                return False
        else:
            key, limit = (case.operator, case.kind, dtypes), SUBSET[case.kind]
            limit = 100 if case.source == "casts" else limit
            if not 16 <= size <= 9000:
                return False
        if counts[key] >= limit or len(zlib.compress(pickle.dumps((case, outcome)), 1)) > 6000:
            return False
        counts[key] += 1
        return True

    cases.save(args.target, (each for each in cases.load(args.source) if is_chosen(*each)))


def compare(args):
    counts, shown, compared = defaultdict(Counter), Counter(), []
    for case, expected in cases.load(args.source):
        if not any(fnmatch.fnmatch(case.name, each) for each in args.names or ["*"]):
            continue
        if allowances.skip_reason(case, expected):
            counts[case.kind]["left out"] += 1
        else:
            compared.append((case, expected))
    found = outcomes([case for case, _ in compared])
    for (case, expected), ours in zip(compared, found, strict=True):
        message = difference(case, ours, expected)
        counts[case.kind]["differ" if message else "agree"] += 1
        if message:
            shown[case.name, case.kind] += 1
            if shown[case.name, case.kind] <= args.show:
                print(
                    f"{case.kind}: {case.describe()} from {case.source}\n    {message}", flush=True
                )
    for (name, kind), count in sorted(shown.items()):
        print(f"{name}, {kind}: {count} differ")
    print(f"PyTorch {torch.__version__}, {len({case.name for case, _ in compared})} operators")
    for kind, count in counts.items():
        print(f"  {kind}: " + ", ".join(f"{count[each]} {each}" for each in sorted(count)))
    return bool(shown) or not compared


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["collect", "record", "select", "compare"])
    parser.add_argument(
        "names", nargs="*", help="to compare: operators, or patterns such as 'index*'"
    )
    parser.add_argument("--source", type=Path)
    parser.add_argument("--target", type=Path)
    parser.add_argument(
        "--show", type=int, default=2, help="differences for each operator and kind"
    )
    args = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    torch.backends.cudnn.allow_tf32 = False
    return globals()[args.stage](args)


if __name__ == "__main__":
    sys.exit(main())
