"""Bias, coverage and test size under default settings: python -m bench.calibration [AREA ...]."""

import argparse
import os
import re
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each core runs a study of its own.

AREAS = ["lattice", "fields", "clustered", "estimating", "sequences"]

if __name__ == "__main__":
    import complik as cl
    from bench.calibration.study import HEADER, monte_carlo_error

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {AREAS}")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--only", default="", help="a pattern for the model, dependence and size")
    options = parser.parse_args()
    print(HEADER)
    with ProcessPoolExecutor(initializer=cl.set_num_threads, initargs=(1,)) as executor:
        for area in options.areas or AREAS:
            for study in import_module(f"bench.calibration.{area}").STUDIES:
                if re.search(options.only, f"{study.model} {study.dependence} {study.size}"):
                    print(study.row(options.draws, executor), flush=True)
    print(f"\nMonte Carlo error: {monte_carlo_error(options.draws):.1f} points.")
