"""Write cpp/math/coefficients.hpp. It needs mpmath and clang-format."""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import mpmath as mp

mp.mp.dps = 40
HEADER = Path(__file__).parents[1] / "cpp" / "math" / "coefficients.hpp"
WEDGE_PIVOT = 4


def nodes(count: int) -> list[mp.mpf]:
    return [mp.cos(mp.pi * (k + 0.5) / count) for k in range(count)]


def chebyshev(values: Sequence[mp.mpf]) -> list[mp.mpf]:
    """The Chebyshev series through values at the nodes."""
    n = len(values)
    waves = [[mp.cos(mp.pi * j * (k + 0.5) / n) for k in range(n)] for j in range(n)]
    return [mp.fdot(values, wave) * (2 if j else 1) / n for j, wave in enumerate(waves)]


def powers(series: Sequence[mp.mpf]) -> list[mp.mpf]:
    """A Chebyshev series in powers of its variable, lowest first."""
    total, last, this = [mp.mpf(0)] * len(series), [0, 1], [1]
    for coefficient in series:
        for i, integer in enumerate(this):
            total[i] += coefficient * integer
        raised = [0, *(2 * c for c in this)]
        last, this = this, [c - (last[i] if i < len(last) else 0) for i, c in enumerate(raised)]
    return total


def fitted(function: Callable, low: mp.mpf, high: mp.mpf, terms: int) -> list[mp.mpf]:
    return mp.chebyfit(function, [low, high], terms)[::-1]


def mills(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x / mp.sqrt(2)) * mp.exp(x * x / 2) * mp.sqrt(mp.pi / 2)


def mills_fraction(degree: int) -> tuple[list[mp.mpf], list[mp.mpf]]:
    """Least squares in relative error over [0, inf), linearised about the last denominator."""
    points = [4 * (1 + t) / (1 - t) for t in nodes(120)]
    values, below = (
        [mills(x) for x in points],
        [mp.binomial(degree + 1, i) for i in range(degree + 2)],
    )
    for _ in range(6):
        rows, target = [], []
        for x, value in zip(points, values, strict=True):
            weight = 1 / mp.polyval(below[::-1], x)
            upper = [weight * x**i / value for i in range(degree + 1)]
            rows.append(upper + [-weight * x**i for i in range(1, degree + 2)])
            target.append(weight)
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(target))[0])
        above, below = solution[: degree + 1], [mp.mpf(1), *solution[degree + 1 :]]
    return above, below


def wedge(t: mp.mpf, u: mp.mpf) -> mp.mpf:
    """The function that cpp/math/bivariate_normal.hpp describes."""
    radius, tau = WEDGE_PIVOT * (1 + t) / (1 - t), (mp.sqrt(2) - 1) * mp.sqrt((1 + u) / 2)

    def along_ray(angle: mp.mpf) -> mp.mpf:
        return 1 - radius * mp.cos(angle) * mills(radius * mp.cos(angle))

    area = mp.quad(along_ray, [0, 2 * mp.atan(tau)], method="gauss-legendre")
    return area * (radius + WEDGE_PIVOT) ** 2 / (2 * mp.pi * tau)


def wedge_rows(smallest: float = 2e-15) -> list[list[mp.mpf]]:
    """For each power of u, a polynomial in t."""
    in_t = [chebyshev([wedge(t, u) for t in nodes(30)]) for u in nodes(14)]
    table = list(zip(*(chebyshev(column) for column in zip(*in_t, strict=True)), strict=True))
    needed = [
        max((i + 1 for i, c in enumerate(row) if abs(c) > smallest), default=0) for row in table
    ]
    lengths = [max(needed[j:]) for j in range(len(needed))]
    rows = [powers(row[:n]) for row, n in zip(table, lengths, strict=True) if n]
    columns = [powers([row[i] for row in rows if i < len(row)]) for i in range(lengths[0])]
    return [[column[j] for column in columns if j < len(column)] for j in range(len(rows))]


def literal(values: Sequence[mp.mpf]) -> str:
    return f"std::array{{{', '.join(repr(float(value)) for value in values)}}}"


def twice_atanh_over_root(square: mp.mpf) -> mp.mpf:
    return 2 * mp.atanh(mp.sqrt(square)) / mp.sqrt(square)


def main() -> None:
    above, below = mills_fraction(9)
    half = mp.log(2) / 2
    exp = [1, *fitted(lambda x: mp.expm1(x) / x if x else 1, -half, half, 11)]
    tables = [
        ("exp(x), for |x| <= log(2) / 2", "kExp", literal(exp)),
        ("2 atanh(z) / z in z², for |z| <= 0.1716", "kAtanhNear",
         literal(fitted(twice_atanh_over_root, 0, (3 - 2 * mp.sqrt(2)) ** 2, 8))),
        ("The same, for |z| <= 1/3", "kAtanhFar",
         literal(fitted(twice_atanh_over_root, 0, mp.mpf(1) / 9, 10))),
        ("The numerator of Mills' ratio, for x >= 0", "kMillsAbove", literal(above)),
        ("Its denominator", "kMillsBelow", literal(below)),
        ("The radius at t = 0 in the wedge's polynomial", "kWedgePivot", f"{WEDGE_PIVOT}.0"),
        ("That polynomial: for each power of u, one in t", "kWedge",
         f"std::tuple{{{', '.join(map(literal, wedge_rows()))}}}"),
    ]  # fmt: skip
    body = "\n\n".join(f"/// {about}.\ninline constexpr auto {n} = {v};" for about, n, v in tables)
    HEADER.write_text(
        "// Made by tools/coefficients.py. Lowest powers come first.\n#pragma once\n\n"
        "#include <array>\n#include <tuple>\n\nnamespace complik::coefficients {\n\n"
        f"{body}\n\n}}  // namespace complik::coefficients\n",
        "utf-8",
    )
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
