"""K-SVD denoising (Elad and Aharon 2006), the thesis's baseline, with the dictionary learned from the noisy image."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from condenoise._utils import validation
from condenoise._utils.threads import SINGLE_THREADED_BLAS
from condenoise.core.contexts import split_into_chunks
from condenoise.core.gaussian import GaussianDenoiser
from condenoise.core.normalization import Normalizer
from condenoise.denoiser import PlaneDenoiser

if TYPE_CHECKING:
    from scipy import sparse

# The settings of Elad and Aharon.
PATCH_SIZE = 8
ATOM_COUNT = 256
NOISE_GAIN = 1.15  # a patch is coded until its RMS residual is NOISE_GAIN × σ
FIDELITY_WEIGHT = 30  # the noisy pixel has the weight of FIDELITY_WEIGHT / σ patches, with σ in 8-bit gray levels

MAX_TRAINING_PATCH_COUNT = 60_000
CHUNK_SIZE = 2048  # patches coded at once
BAND_PATCH_COUNT = 16 * CHUNK_SIZE  # patches copied from the image at once


def denoise_ksvd(noisy: np.ndarray, sigma: float, iteration_count: int = 10, seed: int = 0) -> np.ndarray:
    """Learn a dictionary from a sample of the patches, code every patch with it, and average the overlaps.

    Each patch is coded without its mean. With λ = `FIDELITY_WEIGHT` / σ, a pixel's estimate is
    (λ y + Σ patch estimates) / (λ + number of patches).

    Parameters
    ----------
    noisy : ndarray of shape (height, width)
        Floats, in 8-bit gray levels.
    sigma : float
        The standard deviation of the noise, in the same units.
    iteration_count : int
        The number of dictionary updates. With 0, the dictionary is the overcomplete DCT.
    seed : int
        Selects the training patches.

    Returns
    -------
    estimate : ndarray of shape (height, width)
    """
    padded = np.pad(noisy, [(0, max(0, PATCH_SIZE - length)) for length in noisy.shape], "symmetric")
    patches = sliding_window_view(padded, (PATCH_SIZE, PATCH_SIZE))
    row_count, column_count = patches.shape[:2]
    tolerance = (PATCH_SIZE * NOISE_GAIN * sigma) ** 2
    atoms = _learn_dictionary(patches, tolerance, iteration_count, seed)

    noisy_weight = FIDELITY_WEIGHT / sigma
    weighted_sum = noisy_weight * padded.astype(float)
    total_weight = np.full(padded.shape, noisy_weight)
    for rows in split_into_chunks(np.arange(row_count), max(1, BAND_PATCH_COUNT // column_count)):
        signals = _center_patches(patches[rows])
        residuals = signals - compute_sparse_codes(atoms, signals, tolerance) @ atoms
        estimates = patches[rows] - residuals.reshape(-1, column_count, PATCH_SIZE, PATCH_SIZE)
        for i, j in np.ndindex(PATCH_SIZE, PATCH_SIZE):
            region = np.s_[rows[0] + i : rows[-1] + i + 1, j : j + column_count]
            weighted_sum[region] += estimates[:, :, i, j]
            total_weight[region] += 1
    return (weighted_sum / total_weight)[: noisy.shape[0], : noisy.shape[1]]


def make_dct_dictionary() -> np.ndarray:
    """Return the overcomplete two-dimensional DCT, as rows of unit norm: (`ATOM_COUNT`, `PATCH_SIZE`²)."""
    frequency_count = math.isqrt(ATOM_COUNT)
    cosines = np.cos(np.outer(np.arange(frequency_count), np.arange(PATCH_SIZE)) * np.pi / frequency_count)
    cosines[1:] -= cosines[1:].mean(axis=1, keepdims=True)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    return np.kron(cosines, cosines).astype(np.float32)


def compute_sparse_codes(atoms: np.ndarray, signals: np.ndarray, tolerance: float) -> sparse.csr_array:
    """Code each signal by orthogonal matching pursuit (OMP).

    Parameters
    ----------
    atoms : ndarray of shape (atoms, dimension)
        Rows of unit norm.
    signals : ndarray of shape (signals, dimension)
    tolerance : float
        Atoms are added until ‖signal - code @ atoms‖² ≤ `tolerance`, or until there are dimension / 2 of them.

    Returns
    -------
    codes : sparse array of shape (signals, atoms)
    """
    gram = atoms.astype(float) @ atoms.T
    max_atom_count = atoms.shape[1] // 2
    entries = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]  # coefficients, signal indices, atom indices
    for rows in split_into_chunks(np.flatnonzero(np.vecdot(signals, signals) > tolerance), CHUNK_SIZE):
        residuals = signals[rows]
        supports = np.zeros((len(rows), 0), int)
        basis: list[np.ndarray] = []  # the selected atoms of each signal, after Gram-Schmidt orthonormalization
        while len(rows):
            best_atom_indices = np.abs(residuals @ atoms.T).argmax(axis=1)
            directions = atoms[best_atom_indices]
            for vectors in basis:
                directions -= np.vecdot(directions, vectors)[:, None] * vectors
            directions /= np.sqrt(np.vecdot(directions, directions))[:, None]
            residuals -= np.vecdot(residuals, directions)[:, None] * directions
            supports = np.column_stack([supports, best_atom_indices])
            is_active = (np.vecdot(residuals, residuals) > tolerance) & (supports.shape[1] < max_atom_count)

            final_supports = supports[~is_active]
            final_rows = rows[~is_active]
            coefficients = np.linalg.solve(
                gram[final_supports[:, :, None], final_supports[:, None]],
                atoms[final_supports] @ signals[final_rows, :, None],
            )
            entries.append((coefficients.ravel(), final_rows.repeat(supports.shape[1]), final_supports.ravel()))

            rows = rows[is_active]
            residuals = residuals[is_active]
            supports = supports[is_active]
            basis = [vectors[is_active] for vectors in (*basis, directions)]
    values, signal_indices, atom_indices = map(np.concatenate, zip(*entries, strict=True))
    from scipy import sparse  # slow to import, and the registry loads this module

    return sparse.csr_array((values.astype(signals.dtype), (signal_indices, atom_indices)), (len(signals), len(atoms)))


def update_atoms(atoms: np.ndarray, signals: np.ndarray, codes: sparse.csr_array) -> np.ndarray:
    """Return the dictionary after one K-SVD sweep. The shapes are those of `compute_sparse_codes`.

    Each atom in turn, with its coefficients, becomes the best rank-one approximation of the residuals that the other
    atoms leave in the signals that use it. An unused atom is unchanged.
    """
    atoms = atoms.copy()
    residuals = signals - codes @ atoms
    columns = codes.tocsc()
    for atom, start, stop in zip(atoms, columns.indptr, columns.indptr[1:], strict=False):
        if len(signal_indices := columns.indices[start:stop]):
            errors = residuals[signal_indices] + np.outer(columns.data[start:stop], atom)
            atom[:] = np.linalg.eigh(errors.T @ errors)[1][:, -1]  # the first right singular vector
            residuals[signal_indices] = errors - np.outer(errors @ atom, atom)
    return atoms


def _learn_dictionary(patches: np.ndarray, tolerance: float, iteration_count: int, seed: int) -> np.ndarray:
    row_count, column_count = patches.shape[:2]
    patch_count = row_count * column_count
    indices = np.random.default_rng(seed).choice(patch_count, min(patch_count, MAX_TRAINING_PATCH_COUNT), replace=False)
    signals = _center_patches(patches[np.divmod(indices, column_count)])
    atoms = make_dct_dictionary()
    for _ in range(iteration_count):
        codes = compute_sparse_codes(atoms, signals, tolerance)
        with SINGLE_THREADED_BLAS:  # on matrices this small, synchronizing BLAS threads costs more than it saves
            atoms = update_atoms(atoms, signals, codes)
    return atoms


def _center_patches(patches: np.ndarray) -> np.ndarray:
    signals = patches.reshape(-1, PATCH_SIZE**2)
    return signals - signals.mean(axis=1, keepdims=True)


@dataclass
class KsvdDenoiser(GaussianDenoiser):
    """`method="ksvd"`. `iterations` is the number of dictionary updates."""

    description = "K-SVD: sparse coding with a dictionary learned from the image"

    iterations: int = 10

    def build_gaussian_denoiser(self, sigma: float) -> PlaneDenoiser:
        iteration_count = validation.check_integer("iterations", self.iterations, 0)

        def denoise_plane(plane: np.ndarray) -> np.ndarray:
            normalizer = Normalizer.fit(plane, sigma)
            normalized = normalizer.normalize(plane)
            estimate = denoise_ksvd(normalized, sigma / normalizer.scale, iteration_count, self.task.seed)
            return normalizer.denormalize(estimate)

        return denoise_plane
