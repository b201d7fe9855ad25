"""The benchmark accepts no wrong result, and its ratios follow from the times."""

import numpy as np
import pytest


def verify(bench, actual, expected, tolerance=0, outliers=0):
    timing = bench("timing")
    implementations = {
        label: timing.Implementation(lambda: None, lambda values=values: [np.float32(values)])
        for label, values in {"ours": actual, "baseline": expected}.items()
    }
    timing.verify("kernel", implementations, "baseline", tolerance, outliers)


@pytest.mark.parametrize("wrong", [1.2, np.nan, np.inf])
def test_a_result_beyond_the_tolerance_ends_the_run(bench, wrong):
    verify(bench, [-10, 1.05], [-10, 1], tolerance=0.01)
    with pytest.raises(SystemExit, match=r"kernel on ours: 1 of 2 results differ.*number 1 is"):
        verify(bench, [-10, wrong], [-10, 1], tolerance=0.01)


def test_only_the_stated_fraction_may_be_outliers(bench):
    verify(bench, [1, 1, 1, 5], [1, 1, 1, 1], outliers=0.25)
    with pytest.raises(SystemExit, match="2 of 4"):
        verify(bench, [1, 1, 5, 5], [1, 1, 1, 1], outliers=0.25)


def test_implementations_that_wrote_nothing_do_not_count_as_agreeing(bench):
    with pytest.raises(SystemExit, match="all zeros"):
        verify(bench, [0, 0], [0, 0])
