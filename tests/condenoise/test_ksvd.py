import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from condenoise import Gaussian
from condenoise.ksvd import compute_sparse_codes, denoise_ksvd, make_dct_dictionary, update_atoms


def sample_unit_rows(rng, shape):
    rows = rng.normal(size=shape)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("tolerance", [20, 40, 60])
def test_sparse_codes_match_scikit_learn(tolerance):
    rng = np.random.default_rng(0)
    atoms = sample_unit_rows(rng, (256, 64))
    signals = rng.normal(size=(200, 64))
    codes = compute_sparse_codes(atoms, signals, tolerance).toarray()
    # scikit-learn selects one atom even for a signal that is already within the tolerance.
    needs_atoms = (signals**2).sum(axis=1) > tolerance
    expected = orthogonal_mp(atoms.T, signals[needs_atoms].T, tol=tolerance).T
    np.testing.assert_allclose(codes[needs_atoms], expected, atol=1e-8)
    assert not codes[~needs_atoms].any()


def test_atom_update_matches_a_dense_svd():
    rng = np.random.default_rng(0)
    atoms = sample_unit_rows(rng, (12, 8))
    signals = rng.normal(size=(150, 8))
    codes = compute_sparse_codes(atoms, signals, 3)
    expected = atoms.copy()
    dense_codes = codes.toarray()
    for index in range(len(atoms)):
        uses_atom = dense_codes[:, index] != 0
        dense_codes[:, index] = 0
        u, s, vt = np.linalg.svd((signals - dense_codes @ expected)[uses_atom])
        expected[index] = vt[0]
        dense_codes[uses_atom, index] = s[0] * u[:, 0]
    np.testing.assert_allclose(np.abs(np.vecdot(update_atoms(atoms, signals, codes), expected)), 1)


def test_dct_dictionary_has_256_unit_atoms():
    np.testing.assert_allclose(np.linalg.norm(make_dct_dictionary(), axis=1), np.ones(256), rtol=1e-6)


def test_learned_dictionary_outperforms_the_dct_on_a_texture():
    clean = np.tile(np.random.default_rng(1).uniform(50, 200, (5, 5)), (24, 21)).astype(np.float32)
    noisy = Gaussian(20).corrupt(clean)
    dct_mse, learned_mse = (np.mean((denoise_ksvd(noisy, 20, count) - clean) ** 2) for count in (0, 10))
    assert learned_mse < dct_mse / 2
