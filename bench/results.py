"""The table that each section of the benchmark produces."""

import json
from dataclasses import asdict, dataclass

Row = dict[str, str | float]  # From a column's heading to its cell.


def cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.2f}" if abs(value) < 10 else f"{value:.1f}"


@dataclass(frozen=True)
class Table:
    """A row may leave columns out. `note` has the figures and versions that fit in no column."""

    rows: list[Row]
    note: str = ""

    def markdown(self, machine: str) -> str:
        headings = list(dict.fromkeys(heading for row in self.rows for heading in row))
        numeric = {h for row in self.rows for h, value in row.items() if not isinstance(value, str)}
        body = ([cell(row.get(heading, "")) for heading in headings] for row in self.rows)
        lines = [f"| {' | '.join(cells)} |" for cells in (headings, *body)]
        lines.insert(1, "|" + "".join("---:|" if h in numeric else "---|" for h in headings))
        return "\n".join([*lines, "", f"On {machine}. {self.note}".rstrip(), ""])

    def print_json(self) -> None:
        """The output of a script that `host.run_script` runs."""
        print(json.dumps(asdict(self)))


def figure(name: str, value: float, unit: str) -> Row:
    """A row of a table whose figures have different units."""
    return {"Figure": name, "Value": f"{cell(value)} {unit}"}
