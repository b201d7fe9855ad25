"""Compares a replay with a recording, value by value, and describes the differences."""

from __future__ import annotations

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import rules
from .probes.formats import FLOATS, decode, unpack, width
from .probes.probe import Value
from .recording import Outcome, Recording, RecordingError, section_of

COLUMNS = ("probes", "differ", "refused", "values", "equal bits")


class TypedArray(NamedTuple):
    type: str
    words: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> TypedArray:
        type_name, digits = text.split(":")
        return cls(type_name, unpack(type_name, bytes.fromhex(digits)))

    def number(self, index: int) -> float:
        return decode(self.type, self.words[index])

    def show(self, index: int) -> str:
        number = self.number(index)
        shown = f"{number:.9g}" if self.type in FLOATS and self.type != "f64" else repr(number)
        return f"{shown} ({self.words[index]:#0{2 + width(self.type) // 4}x})"


class Verdict(NamedTuple):
    total: int
    equal: int
    difference: str = ""


@dataclass
class Comparison:
    """`differences` and `refusals` have a text for each probe."""

    differences: dict[str, str] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tallies: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def __str__(self) -> str:
        lines = []
        for heading, texts in (("DIFFERS", self.differences), ("refused", self.refusals)):
            for name, text in texts.items():
                lines += [f"{heading} {name}", textwrap.indent(text, "  ")]
        lines += [*self.notes, "", " " * 22 + "".join(f"{column:>12}" for column in COLUMNS)]
        for row, tally in self.tallies.items():
            lines.append(f"{row:22}" + "".join(f"{tally[column]:12,}" for column in COLUMNS))
        return "\n".join(lines)


def largest(numbers: Iterable[float]) -> float:
    return max((abs(x) for x in numbers if math.isfinite(x)), default=0)


def tolerance_check(
    rule: str, recorded: TypedArray, replayed: TypedArray, operands: Callable[[int], list[float]]
) -> Callable[[int], bool]:
    """Returns a predicate: whether the element at an index, whose bits differ, is close enough."""
    kind = FLOATS.get(recorded.type)
    if rule in ("bits", "note") or not kind:
        return lambda index: rule == "note"
    if rule == "bits or NaN":
        return lambda i: math.isnan(recorded.number(i)) and math.isnan(replayed.number(i))
    if rules.bound_of(rule):
        return lambda i: rules.both_within_bound(
            rule, kind, recorded.number(i), replayed.number(i), operands(i)
        )
    rounding = rules.rounding(rule, kind)
    if not rounding:
        raise RecordingError(f"the recording uses the unknown rule {rule!r}")
    slack = rounding.of_largest * largest(map(kind.decode, recorded.words))

    def is_close(index: int) -> bool:
        a, b = recorded.number(index), replayed.number(index)
        own = rounding.ulps * kind.ulp(a) + rounding.of_operands * largest(operands(index))
        return rules.same_number(a, b) or abs(a - b) <= own + slack

    return is_close


def compare_arrays(rule: str, recorded: list[str], replayed: list[str], shown: int) -> Verdict:
    card, ours, *operands = map(TypedArray.parse, (recorded[0], replayed[0], *recorded[1:]))
    total = len(card.words)
    if (card.type, total) != (ours.type, len(ours.words)):
        shapes = f"{total} of {card.type}, replayed {len(ours.words)} of {ours.type}"
        return Verdict(total, 0, f"recorded {shapes}")
    if recorded[1:] != replayed[1:]:
        return Verdict(total, 0, "the replay made other operands")
    unequal = [i for i, (a, b) in enumerate(zip(card.words, ours.words)) if a != b]

    def operand_elements(index: int) -> list[tuple[TypedArray, int]]:
        return [(each, index * len(each.words) // total) for each in operands]

    is_close = tolerance_check(
        rule, card, ours, lambda i: [each.number(j) for each, j in operand_elements(i)]
    )
    wrong = [i for i in unequal if not is_close(i)]
    if not wrong:
        return Verdict(total, total - len(unequal))
    payloads = {i for i in wrong if math.isnan(card.number(i)) and math.isnan(ours.number(i))}
    lines = [f"{len(wrong)} of {total} break the rule '{rule}'"]
    lines[0] += f", {len(payloads)} only in a NaN's bits" if payloads else ""
    for i in sorted(wrong, key=payloads.__contains__)[:shown]:
        inputs = ", ".join(each.show(j) for each, j in operand_elements(i))
        where = f"[{i}] from {inputs}" if inputs else f"[{i}]"
        lines.append(f"  {where}: recorded {card.show(i)}, replayed {ours.show(i)}")
    return Verdict(total, total - len(unequal), "\n".join(lines))


def compare_values(recorded: Value, replayed: Value | None, shown: int) -> Verdict:
    rule = recorded["rule"]
    if replayed is None or replayed.keys() != recorded.keys():
        return Verdict(1, 0, "" if rule == "note" else "the replay has no such value")
    if "arrays" in recorded:
        return compare_arrays(rule, recorded["arrays"], replayed["arrays"], shown)
    card, ours = recorded["scalar"], replayed["scalar"]
    tolerance = rules.SCALAR_TOLERANCES.get(rule)
    if card == ours or rule == "note" or (tolerance and abs(card - ours) <= tolerance(card)):
        return Verdict(1, card == ours)
    if tolerance:
        card, ours = (f"{size / rules.MIB:,.1f} MiB" for size in (card, ours))
    return Verdict(1, 0, f"recorded {card}, replayed {ours}")


def attribute_names(header: Path) -> dict[str, str]:
    found = re.findall(r"^\s*CU_DEVICE_ATTRIBUTE_(\w+)\s*=\s*(\d+)", header.read_text(), re.M)
    return {number: name for name, number in reversed(found)}


def failure_text(outcome: Outcome) -> Iterator[str]:
    yield f"the replay failed: {outcome['failure']}"
    yield from outcome.get("printed", "").splitlines()[-3:]


def compare(
    recording: Recording, replayed: dict[str, Outcome], build: Path, shown: int = 3
) -> Comparison:
    """Shows up to `shown` elements of each array."""
    result, names = Comparison(), attribute_names(build / "sdk/cuda13/include/cuda.h")
    for name, outcome in recording.outcomes.items():
        if "failure" in outcome:
            result.notes.append(f"note {name} failed when it was recorded: {outcome['failure']}")
        if not outcome.get("values"):
            continue
        section = section_of(name)
        ours = replayed.get(name) or replayed.get(section) or {"failure": "it was not run"}
        approximate = any(rules.bound_of(value["rule"]) for value in outcome["values"].values())
        tally = result.tallies[section + " .approx" * approximate]
        tally["probes"] += 1
        if ours.get("refused"):
            tally["refused"] += 1
            result.refusals[name] = "\n".join(failure_text(ours))
            continue
        # A program that crashed on the card may do the same here, after the same values.
        failed = "failure" in ours and not ("failure" in outcome and ours.get("values"))
        lines = list(failure_text(ours)) if failed else []
        for label, value in outcome["values"].items():
            found = ours.get("values", {}).get(label)
            if found is None and failed:
                continue
            verdict = compare_values(value, found, shown)
            tally.update({"values": verdict.total, "equal bits": verdict.equal})
            label = names.get(label, label) if name == "card/attributes" else label
            if verdict.difference:
                lines.append(f"{label}: {verdict.difference}")
            elif value["rule"] == "note" and found and found.get("scalar") != value.get("scalar"):
                change = f"recorded {value['scalar']}, replayed {found['scalar']}"
                result.notes.append(f"note {name}, {label}: {change}")
        if lines:
            tally["differ"] += 1
            result.differences[name] = "\n".join(lines)
    return result
