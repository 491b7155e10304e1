"""Genotypes from a VCF or BCF file."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from complik._common import Array, InputError, listed


def read_vcf(
    path: Any, contig: str | None, region: tuple[float, float] | None, samples: Sequence[str] | None
) -> tuple[Array, Array, bool]:
    """Return the calls at the sites with two alleles, their positions, and whether they are phased.

    Phased calls have a row for each haplotype, and others one for each individual.
    """
    from cyvcf2 import VCF

    if not os.path.isfile(path):
        raise InputError(f"There is no file {str(path)!r}.")
    if region is not None and (
        np.shape(region) != (2,) or np.array(region).dtype.kind not in "iuf"
    ):
        raise InputError(f"region must be (first, last), not {region!r}.")
    contig = None if contig is None else str(contig)
    samples = [samples] if isinstance(samples, str) else samples
    calls, positions = [], []
    contigs: dict[str, None] = {}
    try:
        reader = VCF(str(path), samples=None if samples is None else list(samples))
        for variant in reader:
            contigs[variant.CHROM] = None
            inside = region is None or region[0] <= variant.POS <= region[1]
            if inside and len(variant.ALT) == 1 and contig in (None, variant.CHROM):
                found = variant.genotype.array()
                if (found[:, :-1] >= 0).any():
                    calls.append(found)
                    positions.append(variant.POS)
    except Exception as error:  # The reader raises plain exceptions.
        raise InputError(
            f"Cannot read {str(path)!r} as a VCF file with genotypes: {error}"
        ) from None
    if lacking := sorted(set(samples or ()) - set(reader.samples)):
        raise InputError(f"The file has no sample {listed(lacking)}.")
    if len(contigs) > 1 if contig is None else contig not in contigs:
        raise InputError(f"Choose one of the file's contigs, {listed(contigs, 20)}, with contig=.")
    if len(calls) < 2:
        raise InputError("The file has fewer than two sites with two alleles there.")
    if len({each.shape for each in calls}) > 1 or calls[0].shape[1] > 3:
        raise InputError("The calls must be haploid or diploid, and the same at every site.")
    table = np.array(calls).transpose(1, 2, 0)
    # The reader gives -1 for a missing allele, and -2 where a haploid sample has no second one.
    codes, marks = table[:, :-1], table[:, -1]
    alleles = np.where(codes < 0, np.nan, codes).astype(np.float32)
    if ((alleles.sum(axis=1) == 1) & (marks == 0)).any() and codes.shape[1] == 2:
        if ((codes[:, 0] >= 0) & (codes[:, 1] == -2)).any():
            raise InputError(
                "The file mixes haploid calls with unphased ones. Choose one kind with samples=."
            )
        return alleles.sum(axis=1), np.array(positions), False
    return alleles[(codes > -2).any(axis=2)], np.array(positions), True
