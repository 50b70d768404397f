from pathlib import Path

import numpy as np
import pytest

from condenoise import Gaussian, denoise
from condenoise.mcgsm.ascent import DEFAULT_PRIOR_PATH, Prior

RELEASED_PRIOR_PATH = Path(__file__).parent / "fixtures/prior-0.1.0.npz"
IMAGE = np.arange(48).reshape(6, 8) * 37 % 50 + 100.0
DEFAULT_PRIOR_BYTES = DEFAULT_PRIOR_PATH.read_bytes()


def test_file_of_release_0_1_0_gives_the_results_of_that_release():
    """`Prior.save` of that release wrote the file, and its code computed the expected values."""
    prior = Prior.load(RELEASED_PRIOR_PATH)
    assert prior.model.bits_per_pixel(IMAGE) == pytest.approx(5.743724, abs=1e-4)
    assert prior.get_step_schedule(20) == pytest.approx((0.04, 8))
    expected_row = [141.1738, 128.7726, 114.0287, 108.4205, 137.884, 126.0538, 112.1533, 106.422]
    np.testing.assert_allclose(prior.denoise(IMAGE, 5)[2], expected_row, atol=1e-3)


def test_saved_file_has_the_keys_and_values_of_release_0_1_0(tmp_path):
    Prior.load(RELEASED_PRIOR_PATH).save(tmp_path / "prior")
    with np.load(tmp_path / "prior") as actual, np.load(RELEASED_PRIOR_PATH) as expected:
        np.testing.assert_equal(dict(actual), dict(expected))


def test_linear_decay_is_saved_and_is_off_in_a_file_without_its_key(tmp_path):
    Prior.load().save(tmp_path / "prior.npz")
    assert Prior.load(tmp_path / "prior.npz").linear_decay
    assert not Prior.load(RELEASED_PRIOR_PATH).linear_decay


@pytest.mark.parametrize(
    "content",
    [b"", b"text", DEFAULT_PRIOR_BYTES[:9000], DEFAULT_PRIOR_BYTES[::-1]],
    ids=["empty", "text", "truncated", "reversed"],
)
def test_error_for_a_corrupt_file_includes_its_path(tmp_path, content):
    (tmp_path / "prior.npz").write_bytes(content)
    with pytest.raises(ValueError, match=r"prior\.npz is damaged"):
        denoise(IMAGE, Gaussian(5), method="mcgsm", prior=tmp_path / "prior.npz")


def test_corrupt_byte_never_loads_as_other_parameters(tmp_path):
    path = tmp_path / "prior.npz"
    size = len(DEFAULT_PRIOR_BYTES)
    expected = Prior.load().model.parameters
    for index in [*range(0, 200, 3), *range(200, size, 997), *range(size - 700, size, 5)]:
        content = bytearray(DEFAULT_PRIOR_BYTES)
        content[index] ^= 0x55
        path.write_bytes(content)
        try:
            loaded = Prior.load(path)
        except ValueError as error:
            assert "prior.npz" in str(error)  # noqa: PT017
        else:
            np.testing.assert_equal(loaded.model.parameters, expected)


@pytest.mark.parametrize(
    ("replacement", "message"),
    [
        ({"A": np.zeros(3)}, r"'A' has the shape \(3,\), not \(32, 40\)"),
        ({"eta": np.zeros(3)}, "must have 3 and 2 axes"),
        ({"b": np.zeros((32, 41))}, "no causal neighborhood has 41 pixels"),
        ({"L": np.full((32, 1), np.nan)}, "'L' has values that are not finite"),
        ({"m": np.array([{}])}, "damaged"),
        ({"steps": [0]}, "must be positive 1-D arrays"),
    ],
)
def test_invalid_array_is_reported_with_the_path(tmp_path, replacement, message):
    with np.load(DEFAULT_PRIOR_PATH) as arrays:
        np.savez(tmp_path / "prior.npz", **{**arrays, **replacement})
    with pytest.raises(ValueError, match=rf"prior\.npz .*{message}"):
        Prior.load(tmp_path / "prior.npz")
