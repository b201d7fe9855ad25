"""A recording and its file, which is JSON in xz. docs/guides/recording.md describes the format."""

from __future__ import annotations

import fnmatch
import json
import lzma
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT = 1
SUFFIX = ".json.xz"
MAX_UNPACKED_BYTES = 256 << 20  # Larger files are refused.
IDENTITY = "card/identity"
SOURCE_NAME = re.compile(r"\w+\.(py|cu|cuh)")

# "values" by label. A probe that failed has a "failure", and perhaps the values from before it.
Outcome = dict[str, Any]


class RecordingError(Exception):
    pass


@dataclass
class Recording:
    sources: dict[str, str]
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def identity(self, label: str) -> str:
        return str(self.outcomes[IDENTITY]["values"][label]["scalar"])

    @property
    def card(self) -> str:
        return self.identity("name")

    @property
    def from_a_card(self) -> bool:
        return self.identity("recorded on") == "a card"

    def only(self, patterns: Sequence[str]) -> Recording:
        """A recording of the probes that match, and of the card's identity."""
        names = {name for pattern in patterns for name in fnmatch.filter(self.outcomes, pattern)}
        if not names:
            raise RecordingError(f"no recorded probe matches {' or '.join(patterns)}")
        names.add(IDENTITY)
        return Recording(self.sources, {k: v for k, v in self.outcomes.items() if k in names})


def section_of(probe: str) -> str:
    return probe.split("/")[0]


def own_sources() -> dict[str, str]:
    files = sorted(Path(__file__).with_name("probes").iterdir())
    return {f.name: f.read_text("utf-8") for f in files if SOURCE_NAME.fullmatch(f.name)}


def new_file(recording: Recording, folder: Path) -> Path:
    """Named for the card. An earlier recording is never replaced."""
    stem = "-".join(re.findall(r"[a-z0-9]+", recording.card.lower()))
    stem += "" if recording.from_a_card else "-on-softwarp"
    path, number = folder / f"{stem}{SUFFIX}", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{SUFFIX}"
    return path


def map_arrays(outcomes: dict[str, Outcome], convert: Callable[[Any], Any]) -> dict[str, Outcome]:
    def converted(value: dict[str, Any]) -> dict[str, Any]:
        if "scalar" in value:
            return value
        return {**value, "arrays": list(map(convert, value["arrays"]))}

    return {
        name: {**outcome, "values": {k: converted(v) for k, v in outcome.get("values", {}).items()}}
        for name, outcome in outcomes.items()
    }


def save(recording: Recording, path: Path, preset: int = lzma.PRESET_DEFAULT) -> None:
    """Many probes share their operands, so each distinct array is stored once."""
    numbers: dict[str, int] = {}
    outcomes = map_arrays(recording.outcomes, lambda text: numbers.setdefault(text, len(numbers)))
    document = {
        "format": FORMAT,
        "sources": recording.sources,
        "outcomes": outcomes,
        "arrays": list(numbers),
    }
    staged = path.with_name(f"{path.name}.part")
    staged.write_bytes(lzma.compress(json.dumps(document).encode(), preset=preset))
    staged.replace(path)


def load(path: Path) -> Recording:
    try:
        with lzma.open(path) as file:
            text = file.read(MAX_UNPACKED_BYTES + 1)
        if len(text) > MAX_UNPACKED_BYTES:
            raise RecordingError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise RecordingError(f"{path} has format {document['format']}; this kit reads {FORMAT}")
        outcomes = map_arrays(document["outcomes"], document["arrays"].__getitem__)
        recording = Recording(document["sources"], outcomes)
        for name in recording.sources:
            if not SOURCE_NAME.fullmatch(name):
                raise RecordingError(f"{path} holds a source with the invalid name {name!r}")
        for label in ("name", "recorded on"):
            recording.identity(label)
    except (lzma.LZMAError, EOFError, ValueError, RecursionError) as error:
        raise RecordingError(f"{path} is damaged, or is not a recording: {error}") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise RecordingError(f"{path} lacks a field of a recording: {error}") from error
    return recording


def load_as_test_data(path: Path) -> Recording:
    recording = load(path)
    if not recording.from_a_card:
        raise RecordingError(f"{path} was recorded on Softwarp, so it says nothing about a card")
    return recording
