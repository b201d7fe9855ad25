"""The benchmark accepts no wrong result, and its verdicts follow from the times."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "bench")
    return importlib.import_module


def compare(bench, actual, expected, **limits):
    case = bench("cases").Case("family", (1, 1), (1, 1), [], **limits)
    bench("race").compare("kernel", case, np.float32(actual), np.float32(expected))


@pytest.mark.parametrize("wrong", [1.2, np.nan, np.inf])
def test_a_result_beyond_the_tolerance_ends_the_run(bench, wrong):
    compare(bench, [-10, 1.05], [-10, 1], tolerance=0.01)
    with pytest.raises(SystemExit, match=r"1 of 2 results differ.*number 1 is"):
        compare(bench, [-10, wrong], [-10, 1], tolerance=0.01)


def test_only_the_stated_part_may_be_outliers(bench):
    compare(bench, [1, 1, 1, 5], [1, 1, 1, 1], outliers=0.25)
    with pytest.raises(SystemExit, match="2 of 4"):
        compare(bench, [1, 1, 5, 5], [1, 1, 1, 1], outliers=0.25)


def test_sides_that_wrote_nothing_do_not_count_as_agreeing(bench):
    with pytest.raises(SystemExit, match="all zeros"):
        compare(bench, [0, 0], [0, 0])


def test_verdicts_use_geometric_means_and_the_worst_kernel(bench):
    rivals = bench("rivals")
    rows = [rivals.Row("a", 1, 1, 512, pocl=200), rivals.Row("b", 9, 1, 512, pocl=4.5)]
    figures = list(rivals.verdicts(rows, rows[:1]))
    assert [figure.value for figure in figures] == pytest.approx([3, 0.1, 2, 1])
    assert [figure.verdict for figure in figures] == ["MISSED", "met", "MISSED", "met"]
