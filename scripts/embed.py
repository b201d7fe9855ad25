"""Write a C++ file that defines `std::string_view NAME()`, which returns the bytes of a file."""

import argparse
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("name", help="with its namespace")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    data = args.source.read_bytes()
    namespace, name = args.name.rsplit("::", 1)
    literal = "".join(f"\\{byte:03o}" for byte in data)
    args.output.write_text(
        f"#include <string_view>\nnamespace {namespace} {{\n"
        f'std::string_view {name}() {{ return {{"{literal}", {len(data)}}}; }}\n}}\n'
    )


if __name__ == "__main__":
    main()
