"""The compiler's benchmark measures the rows that were asked for, at the lengths that they name."""

import pytest


def test_rows_are_selected_by_name_or_pattern(bench):
    select = bench("compile_times").select
    assert select(["program", "[ab]*-500"]) == ["arithmetic-500", "barriers-500", "program"]
    assert select([]) == select(["*"])
    with pytest.raises(SystemExit, match="no row matches 'srot'; the rows are sort, "):
        select(["sort", "srot"])


def test_generated_kernels_have_the_stated_length(bench):
    for kind in bench("compile_times").GENERATED:
        ptx, _, _ = bench("generated").generate(kind, 5000)
        assert ptx.count(";") == pytest.approx(5000, rel=0.01)
