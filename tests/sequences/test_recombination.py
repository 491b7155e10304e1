"""Two-locus probabilities against the exact recursion, and estimates on msprime's samples."""

import itertools
import os
from functools import cache
from pathlib import Path

import msprime
import numpy as np
import pytest
from numpy.testing import assert_allclose

import complik as cl
from complik._models.genetics import two_locus


def exact_chances(samples, rho, theta):
    """Ordered samples' probabilities, from the backward equations. 2 marks an untyped locus."""
    states, equations = list({tuple(sorted(sample)) for sample in samples}), []
    for state in states:
        moves = []
        for i, (a, b) in enumerate(state):
            rest = state[:i] + state[i + 1 :]
            moves += [(rho, (*rest, (a, 2), (2, b)))] * (a < 2 and b < 2)
            moves += [(theta, (*rest, (1 - a, b)))] * (a < 2) + [(theta, (*rest, (a, 1 - b)))] * (
                b < 2
            )
            for j, (c, d) in enumerate(rest):
                agree = a + c != 1 and b + d != 1
                moves.append(
                    (1, (*rest[:j], *rest[j + 1 :], (min(a, c), min(b, d))) if agree else None)
                )
        moves = [(rate, to and tuple(sorted(to))) for rate, to in moves] if len(state) > 1 else []
        states += [to for to in dict.fromkeys(to for _, to in moves) if to and to not in states]
        equations.append(moves)
    matrix, known = np.zeros((len(states),) * 2), np.zeros(len(states))
    for row, moves in enumerate(equations):
        matrix[row, row], known[row] = sum(rate for rate, _ in moves) or 1, 0.25 * (not moves)
        for rate, to in moves:
            if to:
                matrix[row, states.index(to)] -= rate
    return np.linalg.solve(matrix, known)[[states.index(tuple(sorted(s))) for s in samples]]


HAPLOTYPES = [(0, 0), (0, 1), (1, 0), (1, 1)]


@cache
def exact_law(size, rho, theta):
    """The probability of each ordered sample in which both sites segregate."""
    samples = [s for s in itertools.product(HAPLOTYPES, repeat=size) if np.ptp(s, axis=0).all()]
    chances = exact_chances(samples, rho, theta or 1e-4)
    return dict(zip(samples, chances / chances.sum(), strict=True))


@pytest.mark.parametrize("theta", [0, 0.1])
@pytest.mark.parametrize("rho", [0.5, 5, 60])
def test_tiny_samples_have_their_exact_probabilities(rho, theta):
    law = exact_law(4, rho, theta)
    for sample in list(law)[::17]:
        alike = {tuple(sorted((a ^ i, b ^ j) for a, b in sample)) for i, j in HAPLOTYPES}
        expected = sum(chance for other, chance in law.items() if tuple(sorted(other)) in alike)
        found = cl.Recombination.from_arrays(sample, [10, 12], theta).loglik([rho / 2])
        assert np.exp(found) == pytest.approx(expected, rel=0.02)


def test_missing_calls_and_unknown_phase():
    def change(calls, **options):
        model = cl.Recombination.from_arrays(calls, [0, 1], **options)
        return model.loglik([8]) - model.loglik([1])

    three = ((0, 0), (0, 1), (1, 1))
    assert change([*three, (1, -1)]) == pytest.approx(
        np.log(exact_law(3, 8, 0)[three] / exact_law(3, 1, 0)[three]), abs=0.02
    )
    phases = [((0, 0), (1, 1), (0, 0), (0, 1)), ((0, 1), (1, 0), (0, 0), (0, 1))]
    high, low = (sum(exact_law(4, rho, 0)[sample] for sample in phases) for rho in (8, 1))
    assert change([[1, 1], [0, 1]], phased=False) == pytest.approx(np.log(high / low), abs=0.02)


def sample(length, seed=1):
    options = {"population_size": 1e4, "sequence_length": length, "recombination_rate": 2e-8}
    return msprime.sim_mutations(
        msprime.sim_ancestry(8, random_seed=seed, **options),
        rate=2e-8,
        random_seed=seed,
        model="binary",
    )


def test_a_long_region_gives_the_true_rate():
    data = sample(2e6)
    calls = data.genotype_matrix().T
    for given, phased in ((calls, True), (calls[::2] + calls[1::2], False)):
        fit = cl.Recombination.from_arrays(given, data.sites_position, phased=phased).fit()
        assert abs(fit.params.rho - 8e-4) < 3 * fit.bse.rho
        # The estimates from 60 such regions have a standard deviation of 12% of the rate.
        assert fit.bse.rho / fit.params.rho == pytest.approx(0.12, rel=0.4)
    assert fit.rate_map(2e5).rho.median() == pytest.approx(8e-4, rel=0.2)


def test_vcf_files(tmp_path):
    data, path = sample(1e5), tmp_path / "calls.vcf"
    calls, positions = data.genotype_matrix().T, data.sites_position
    text = data.as_vcf(contig_id="chr2")
    inside = (positions >= 2e4) & (positions <= 8e4)
    for written, given, phased in (
        (text, calls, True),
        (text.replace("|", "/"), calls[::2] + calls[1::2], False),
    ):
        uncalled = "chr2\t50000\t.\tA\tC\t.\t.\t.\tGT" + "\t." * 8 + "\n"
        path.write_text(written + uncalled + "chr3\t5\t.\tA\tC\t.\t.\t.\tGT" + "\t0|1" * 8 + "\n")
        found = cl.Recombination.from_vcf(path, contig="chr2", region=(2e4, 8e4))
        expected = cl.Recombination.from_arrays(given[:, inside], positions[inside], phased=phased)
        assert_allclose(found.loglik([1e-3]), expected.loglik([1e-3]))
    for options, message in [({}, "'chr2', 'chr3'"), ({"contig": "2"}, "'chr2'")]:
        with pytest.raises(cl.InputError, match=message):
            cl.Recombination.from_vcf(path, **options)
    path.write_text(text + "chr2\t9\t.\tA\tC\t.\t.\t.\tGT\t1" + "\t0/1" * 7 + "\n")
    with pytest.raises(cl.InputError, match="mixes haploid"):
        cl.Recombination.from_vcf(path)
    path.write_text("not a VCF file")
    with pytest.raises(cl.InputError, match="Cannot read"):
        cl.Recombination.from_vcf(path)


def test_a_damaged_table_is_made_again():
    first = two_locus._stored(5, 0.0)
    (path,) = Path(os.environ["COMPLIK_CACHE"]).glob("*-5-0.0.npz")
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])
    assert (two_locus._stored.__wrapped__(5, 0.0) == first).all()
    assert len(path.read_bytes()) == len(whole)


def test_draws_have_the_spectrum_and_linkage_of_msprime():
    places, rng = np.arange(2000) * 1.0, np.random.default_rng(0)

    def by_msprime(seed):
        ancestry = msprime.sim_ancestry(
            10,
            ploidy=1,
            recombination_rate=0.25,
            sequence_length=2000,
            random_seed=seed + 1,
            discrete_genome=False,
        )
        calls, tree = np.zeros((10, 2000)), ancestry.first()
        for site, place in enumerate(places):
            tree.seek(place)
            lengths = np.array([tree.branch_length(node) for node in tree.preorder()])
            node = rng.choice(tree.preorder(), p=lengths / lengths.sum())
            calls[list(tree.samples(node)), site] = 1
        return calls

    def statistics(calls):
        z = (calls - calls.mean(axis=0)) / calls.std(axis=0)
        squares = [((z[:, k:] * z[:, :-k]).mean(axis=0) ** 2).mean() for k in (1, 4, 20, 100)]
        return [*(np.mean(calls.sum(axis=0) == k) for k in (1, 2, 5, 9)), *squares]

    model = cl.Recombination.from_arrays(np.tile(np.arange(10)[:, None] % 2, 2000), places)
    ours = np.array([statistics(model.simulate([0.5], seed)) for seed in range(200)])
    theirs = np.array([statistics(by_msprime(seed)) for seed in range(12)])
    error = ours.std(axis=0) * np.sqrt(1 / 200 + 1 / 12)
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 3.5 * error).all()
