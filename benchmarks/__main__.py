"""Run the benchmarks: `python -m benchmarks [NAME ...] [--size small|usual|large]`."""

import argparse
import compileall
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import outsample
from benchmarks.harness import HEADER, SIZES, measure

NAMES = (
    "momentum",
    "evaluation",
    "diagnosis",
    "reading",
    "volatility",
    "direction",
    "returns",
    "own_studies",
    "live",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--size", choices=SIZES, action="append")
    parser.add_argument("--here", action="store_true", help="print bare rows from this process")
    options = parser.parse_args()
    if options.here:
        [name], [size] = options.names, options.size
        with tempfile.TemporaryDirectory() as folder:
            for case in import_module(f"benchmarks.{name}").cases(size, Path(folder)):
                print(measure(case, size), flush=True)
        return 0
    # As pip does on installing; an editable install may have no compiled files.
    compileall.compile_dir(Path(outsample.__file__).parent, quiet=1)
    failures = 0
    for name in options.names or NAMES:
        print(f"\n### {name}\n\n{HEADER}", flush=True)
        for size in options.size or SIZES:  # A process each, so that cold runs are cold.
            failures += subprocess.call([sys.executable, "-m", "benchmarks", name, "--size", size, "--here"]) != 0
    return failures


sys.exit(main())
