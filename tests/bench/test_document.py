"""document.py rewrites the tables that were measured, and nothing else."""

import pytest

PAGE = "Intro\n<!--a-->\nold a\n<!--end-->\nText\n<!--b-->\nold b\n<!--end-->\n"


def test_one_section_is_rewritten_and_names_its_cpu(bench):
    table = bench("results").Table([{"Case": "x", "ms": 1.234}, {"Case": "y"}], "A note.")
    assert bench("document").replace_section(PAGE, "a", table.markdown("a 486")) == (
        "Intro\n<!--a-->\n\n| Case | ms |\n|---|---:|\n| x | 1.23 |\n| y |  |\n\n"
        "On a 486. A note.\n\n<!--end-->\nText\n<!--b-->\nold b\n<!--end-->\n"
    )


@pytest.mark.parametrize("lost", ["<!--a-->\n", "<!--end-->\n"])
def test_a_page_that_lost_a_marker_is_refused(bench, lost):
    with pytest.raises(SystemExit, match="lacks <!--a-->"):
        bench("document").replace_section(PAGE.replace(lost, "", 1), "a", "new")


def test_the_page_has_a_place_for_every_section(bench):
    document = bench("document")
    for name in bench("measure").SECTIONS:
        assert "<new>" in document.replace_section(document.PAGE.read_text(), name, "<new>")
