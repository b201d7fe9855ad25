"""run.py's worker under Softwarp. It lists the tasks, then runs one for each line of JSON."""

import faulthandler
import json
import os
import re
import sys
import warnings

import entries
import torch
from checks import Checks, WrongResultError
from run import VERDICTS


def verdict_on(error):
    if isinstance(error, WrongResultError):
        return "wrong"
    # The bridge's asserts stand for a card's, which no sample should meet.
    return "crash" if re.search("INTERNAL ASSERT|device-side assert", str(error)) else "error"


def answer(op, task, settings):
    """The worst verdict on any sample."""
    checks = Checks(op, getattr(torch, task["dtype"]), settings["samples"])
    with checks.attempt():
        if task["group"] == "refused":
            checks.refusal()
        else:
            checks.run_all(gradients=not settings["no_gradients"])
        torch.cuda.synchronize()
    verdict, detail = "pass", ""
    if checks.misses:
        context, error = max(checks.misses, key=lambda miss: VERDICTS.index(verdict_on(miss[1])))
        verdict = verdict_on(error)
        detail = f"{context}: {type(error).__name__}: {' '.join(str(error).split())[:400]}"
    return {
        "verdict": verdict,
        "detail": detail,
        "samples": checks.count,
        "sticky_error": has_sticky_error(),
    }


def has_sticky_error():
    """Whether the card has a sticky error."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def main():
    settings = json.loads(sys.argv[1])
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    ops = {op.full_name: op for op in entries.ON_CUDA}
    tasks = [
        {"name": name, "dtype": dtype, "group": group}
        for name, op in ops.items()
        for dtype in settings["dtypes"].split(",")
        if (group := entries.group(op, getattr(torch, dtype), settings["mode"]))
    ]
    print(json.dumps({"torch": torch.__version__, "tasks": tasks}), file=answers)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for task in map(json.loads, sys.stdin):
            print(json.dumps(answer(ops[task["name"]], task, settings)), file=answers)


if __name__ == "__main__":
    main()
