"""Run the speed benchmarks: python -m bench [AREA ...]."""

import argparse
import os
from importlib import import_module

# These slow NumPy's BLAS, and so would flatter complik. They must go before NumPy is imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

AREAS = ["lattice", "pairs", "cox", "fields", "clustered", "estimating", "sequences", "partitioned"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "areas", nargs="*", metavar="AREA", help=f"any of {AREAS}; the default is all"
    )
    areas = parser.parse_args().areas or AREAS
    if unknown := set(areas) - set(AREAS):
        parser.error(f"no such area: {sorted(unknown)}")
    print(import_module("bench.harness").HEADER)
    for area in areas:
        import_module(f"bench.{area}").run()
