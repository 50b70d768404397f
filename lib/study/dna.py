"""Simulated DNA reads, whose errors are independent substitutions."""

import numpy as np

from condenoise.noise import Symmetric

BASES = "ACGT"


def simulate_reads(
    reference_length: int, read_count: int, read_length: int, rate: float, seed: int
) -> tuple[list[str], list[str]]:
    """Sample reads from uniform positions on one strand of a uniformly random reference.

    Parameters
    ----------
    reference_length, read_count, read_length : int
    rate : float
        The probability that a base is replaced by one of the other three.
    seed : int
        Determines the reference, the positions and the errors.

    Returns
    -------
    clean_reads, noisy_reads : list of str
    """
    rng = np.random.default_rng([seed, reference_length])
    reference = rng.integers(len(BASES), size=reference_length)
    starts = rng.integers(reference_length - read_length + 1, size=read_count)
    clean = reference[starts[:, None] + np.arange(read_length)]
    noisy = Symmetric(rate, len(BASES)).corrupt(clean, seed)
    letters = np.array(list(BASES))
    return list(map("".join, letters[clean])), list(map("".join, letters[noisy]))


def convert_to_array(reads: list[str]) -> np.ndarray:
    """Convert `reads` of one length to their code points: (reads, length)."""
    return np.array([list(read.encode()) for read in reads], np.uint8)
