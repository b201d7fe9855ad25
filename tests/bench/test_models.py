"""The PyTorch benchmark notices wrong training, and is timed against the fastest CPU run."""

import math
import subprocess
import sys
from pathlib import Path

import pytest


def test_planted_faults_in_training_end_the_run():
    """Autograd asks for CUDA devices, and other tests load Softwarp's driver into this process."""
    checks = Path(__file__).with_name("check_training.py")
    subprocess.run([sys.executable, "-m", "pytest", checks], check=True)


def test_zero_gradients_on_both_devices_do_not_count_as_agreeing(bench):
    zeros = {"gradient": {"weight": [0.0, 0.0]}}
    with pytest.raises(SystemExit, match="every gradient is zero"):
        bench("agreement").require_agreement("model", zeros, zeros, 0.1)


def test_the_same_tokens_in_another_order_end_the_run(bench):
    with pytest.raises(SystemExit, match=r"gives \[2, 1\]"):
        bench("models").require_same_result("generation", [2, 1], [1, 2])


def test_both_modes_get_three_rounds_and_the_faster_cpu_baseline(bench, monkeypatch):
    models = bench("models")
    # The first step warms up, so its time must not count.
    seconds = {
        ("wheel", "cpu"): [1, 5, 4, 5],
        ("wheel", "cuda"): [1, 3, 3, 2],
        ("conda", "cpu"): [1, 10, 10, 10],
        ("conda", "cuda"): [1, 8, 7, 6],
    }

    class Scripted(models.Worker):
        def __init__(self, command):
            self.times, self.best_seconds = seconds[command[-4], command[-1]], math.inf

        def request(self, command):
            return {"gradient": {"w": [1.0]}} if command == "check" else (self.times.pop(0), 1.0)

        def finish(self):
            return 1

    monkeypatch.setattr(models, "Worker", Scripted)
    row = models.model_row(Path(), "gpt2_training", {"bridge": "wheel", "kernels": "conda"})
    assert (row["CPU, s"], row["Bridge, time"], row["Kernels, time"]) == (4, 0.5, 1.5)
