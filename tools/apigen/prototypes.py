"""A C function's prototype, as text that the generated sources can repeat."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Prototype:
    result: str
    parameters: tuple[str, ...]  # Types only.
    names: tuple[str, ...] = field(default=(), compare=False)  # Empty for one that has none.

    def words(self) -> set[str]:
        return set(re.findall(r"\w+", " ".join((self.result, *self.parameters))))

    def matches(self, other: "Prototype") -> bool:
        def spelling(prototype: Prototype) -> list[str]:
            types = (prototype.result, *prototype.parameters)
            return [re.sub(r"\b(?:struct|enum|union) ", "", each) for each in types]

        return spelling(self) == spelling(other)
