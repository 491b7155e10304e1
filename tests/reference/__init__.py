"""Plain Python mirrors of the native loops, for the tests and the benchmarks."""
