"""Runs a peer in R on the same arrays. R times itself, so loading the data does not count."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.harness import Timed


def in_r(setup: str, call: str, result: str, repeats: int = 3, **arrays: NDArray) -> Timed:
    """Time `call`, whose value is `found`. `result` is the R expression to compare."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, array in arrays.items():
            array.astype(float).T.tofile(Path(folder) / name)
            lines.append(f"{name} <- readBin('{name}', 'double', {array.size})")
            lines += [f"dim({name}) <- c{array.shape}"] if array.ndim == 2 else []
        lines += [
            setup,
            f"best <- Inf; for (i in 1:{repeats}) {{ gc(); began <- Sys.time(); found <- {call}",
            "best <- min(best, as.numeric(Sys.time() - began, units = 'secs')) }",
            f"writeBin(as.double(c(best, {result})), 'out')",
        ]
        (Path(folder) / "peer.R").write_text("\n".join(lines))
        subprocess.run(["Rscript", "peer.R"], cwd=folder, check=True)
        seconds, *values = np.fromfile(Path(folder) / "out")
    return Timed(seconds, np.array(values))
