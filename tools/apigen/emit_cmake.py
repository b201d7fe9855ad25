"""Prints the catalogue for CMake, which runs this module while it configures."""

import argparse

from apigen import catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--core", action="store_true", help="only the driver, the runtime and NVML")
    apis = catalog.CORE_APIS if parser.parse_args().core else catalog.APIS
    libraries = catalog.libraries_of(apis)
    print("set(apis", *(api.name for api in apis), ")")
    print("set(named_codes", *(api.name for api in apis if api.name in catalog.NAMED_CODES), ")")
    print("set(sonames", *(each.soname for each in libraries), ")")
    print("set(cuda12_sonames", *(each.soname for each in libraries if each.cuda12), ")")


if __name__ == "__main__":
    main()
