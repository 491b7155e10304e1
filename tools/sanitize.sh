#!/usr/bin/env bash
# Runs tests on a core that GCC has built with sanitizers, in the active environment, on Linux:
#   tools/sanitize.sh address,undefined [PYTEST ARGUMENTS]
#   tools/sanitize.sh thread tests/test_contract.py tests/engine/test_concurrency.py -k thread
set -euo pipefail
cd "$(dirname "$0")/.."
sanitizers=$1
shift

target=$(mktemp -d)
trap 'rm -rf "$target"' EXIT
python -m pip install --quiet --no-deps --target "$target" . \
  -C build-dir="build/$sanitizers" -C install.strip=false \
  -C cmake.define.COMPLIK_SANITIZE="$sanitizers" -C cmake.define.COMPLIK_CPU_LEVELS=baseline

# Python itself is not instrumented, so the runtime must be loaded first. It frees little at exit.
runtime=$(g++ -print-file-name="lib${sanitizers:0:1}san.so")
export ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1"
export OPENBLAS_NUM_THREADS=1 PYTHONPATH=$target
setarch -R env LD_PRELOAD="$runtime $(g++ -print-file-name=libstdc++.so)" \
  python -m pytest --capture=sys "$@"
