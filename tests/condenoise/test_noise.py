import numpy as np
import pytest

from condenoise import Channel, Correlated, Gaussian, Mixed, PoissonGaussian, SaltPepper, Symmetric
from condenoise.discrete import Dude
from condenoise.noise import BinaryChannel, Specks
from study.experiments import make_paper_salt_pepper


@pytest.mark.parametrize(
    ("noise", "size"),
    [
        (Symmetric(0.3, 4), 4),
        (SaltPepper(0.4, 5), 5),
        (make_paper_salt_pepper(0.3), 4),
        (Channel([[0.7, 0.1, 0.2], [0, 0.6, 0.4]]), 3),
    ],
)
def test_corruption_follows_the_matrix(noise, size):
    matrix = noise.get_transition_matrix(size)
    clean = np.arange(len(matrix)).repeat(50_000).reshape(len(matrix), -1)
    observed = [np.bincount(row, minlength=size) / len(row) for row in noise.corrupt(clean)]
    np.testing.assert_allclose(observed, matrix, atol=0.008)


def test_levels_come_from_the_image_or_are_stated():
    image = np.tile(np.array([10, 700, 4000], np.uint16), 500)
    assert set(Symmetric(0.5).corrupt(image)) == {10, 700, 4000}
    assert set(SaltPepper(1).corrupt(image)) == {10, 4000}
    assert set(SaltPepper(1, levels=(4095, 0)).corrupt(image)) == {0, 4095}
    assert set(SaltPepper(1, levels=4096).corrupt(image)) == {0, 4095}


def test_gaussian_noise_clips_integers_and_not_floats():
    floats, integers = (Gaussian(25).corrupt(np.full((200, 200), 5, dtype)) for dtype in (float, np.uint8))
    assert floats.std() == pytest.approx(25, rel=0.02)
    np.testing.assert_array_equal(integers, np.rint(floats).clip(0, 255))


def test_photon_noise_grows_with_the_light_above_the_black_level():
    clean = np.array([[90.0], [100], [110], [500]]).repeat(50_000, axis=1)
    noisy = PoissonGaussian(2, 3, offset=100).corrupt(clean)
    np.testing.assert_allclose(noisy.mean(axis=1), clean[:, 0], atol=0.4)
    np.testing.assert_allclose(noisy.var(axis=1), [9, 9, 29, 809], rtol=0.03)
    np.testing.assert_allclose(PoissonGaussian(2, 3, 100).variance(clean[:, 0]), [9, 9, 29, 809])
    assert set(PoissonGaussian(4, 0).corrupt(np.full(999, 6)) % 4) == {0}


def test_mixed_noise_has_additive_noise_between_its_impulses():
    noisy = Mixed(Gaussian(5), SaltPepper(0.2, (0, 255))).corrupt(np.full(50_000, 100.0))
    assert [np.mean(noisy == end) for end in (0, 255)] == pytest.approx([0.1, 0.1], abs=0.005)
    assert noisy[(noisy > 0) & (noisy < 255)].std() == pytest.approx(5, rel=0.02)


def test_correlated_noise_has_its_stripes_and_its_blur():
    striped = Correlated(1, rows=5, columns=2).corrupt(np.zeros((600, 600)))
    assert (striped.mean(axis=1).std(), striped.mean(axis=0).std()) == pytest.approx((5, 2), rel=0.1)
    blurred = Correlated(3, blur=1.5).corrupt(np.zeros((2, 300, 300)))
    assert blurred.std() == pytest.approx(3, rel=0.03)
    correlations = [np.mean(blurred * np.roll(blurred, 1, axis)) / blurred.var() for axis in range(3)]
    assert correlations == pytest.approx([0, *[np.exp(-1 / (4 * 1.5**2))] * 2], abs=0.03)


@pytest.mark.parametrize(
    ("noise", "description"),
    [
        (Gaussian(0), "no noise"),
        (Gaussian(1234.56), "Gaussian noise of sigma 1235"),
        (PoissonGaussian(2, 0.5, 100), "gain 2 and sigma 0.5, above a black level of 100"),
        (Symmetric(0.1), "flips in 10% of"),
        (Mixed(Gaussian(5), SaltPepper(0.3, 256)), "sigma 5, and salt and pepper in 30% of the pixels, at 0 and 255"),
        (Correlated(5, rows=2), "not independent between pixels: row stripes of sigma 2,"),
        (Correlated(5, blur=1.5), "blur of 1.5 pixels"),
        (Channel([[0.7, 0.1, 0.2], [0, 0.6, 0.4]]), "2 clean symbols to 3"),
    ],
)
def test_a_model_describes_itself(noise, description):
    assert description in str(noise)


@pytest.mark.parametrize(
    "noise",
    [
        Gaussian(1),
        PoissonGaussian(1, 1),
        Correlated(1, 1, 1, 1),
        Mixed(Gaussian(1), SaltPepper(0.3)),
        SaltPepper(0.3),
        Symmetric(0.3),
        make_paper_salt_pepper(0.3),
    ],
)
def test_the_seed_determines_the_noise(noise):
    clean = (np.arange(400) % 4).astype(np.float32)
    assert noise.corrupt(clean).dtype == np.float32
    assert np.array_equal(noise.corrupt(clean, seed=3), noise.corrupt(clean, seed=3))
    assert not np.array_equal(noise.corrupt(clean, seed=3), noise.corrupt(clean, seed=4))


@pytest.mark.parametrize(
    ("create_noise", "message"),
    [
        (lambda: Channel([[0.9, 0.2], [0.1, 0.9]]), "row 0 sums to 1.1"),
        (lambda: Channel([[0.5, 0.5], [0.5, 0.5]]), "no right inverse"),
        (lambda: Channel([[1, 0], [0, 1], [0.5, 0.5]]), "no right inverse"),
        (lambda: make_paper_salt_pepper(0.5), "no right inverse"),
        (lambda: Channel([[1.1, -0.1], [0, 1]]), "negative"),
        (lambda: Channel([[np.nan, 1], [0, 1]]), "finite"),
        (lambda: Channel([[1], [0, 1]]), "one length"),
        (lambda: Channel([0.5, 0.5]), "rows and columns"),
        (lambda: Gaussian(-1), "not negative"),
        (lambda: Gaussian(np.inf), "finite"),
        (lambda: Gaussian("25"), "must be a number"),
        (lambda: PoissonGaussian(-1, 0), "gain must be finite and not negative"),
        (lambda: PoissonGaussian(1, 0, np.nan), "offset must be finite"),
        (lambda: Correlated(1, blur=-1), "blur must be"),
        (lambda: Mixed(SaltPepper(0.1), Gaussian(1)), "noise and then SaltPepper"),
        (lambda: SaltPepper(30), "from 0 to 1"),
        (lambda: Symmetric(np.nan), "from 0 to 1"),
        (lambda: Symmetric(0.1, levels=1), "at least 2"),
        (lambda: Symmetric(0.1, levels=(3, 3)), "two different"),
        (lambda: Symmetric(0.1, 2).corrupt([0, 2]), "outside the alphabet"),
        (lambda: SaltPepper(0.1, (0, 255)).corrupt([0, 300]), "outside the alphabet"),
        (lambda: SaltPepper(0.1, 4096).corrupt(np.zeros(4, np.uint8)), "cannot hold"),
    ],
)
def test_bad_noise_is_refused(create_noise, message):
    with pytest.raises((ValueError, TypeError), match=message):
        create_noise()


def test_levels_may_be_characters():
    noise = Symmetric(0.1, levels="TGCA")
    assert noise == Symmetric(0.1, levels=list(b"ACGT"))
    clean = np.frombuffer(b"A" * 300 + b"C" * 300, np.uint8)
    noisy = noise.corrupt(clean).tobytes().decode()
    assert set(noisy) == set("ACGT")
    estimate = Dude(noise, k=1).fit(noisy).denoise(noisy)
    assert np.sum(np.frombuffer(estimate.encode(), np.uint8) != clean) < 30  # of about 60 flips
    with pytest.raises(ValueError, match="two different"):
        Symmetric(0.1, levels="AA")


@pytest.mark.parametrize(
    ("noise", "dark_rate", "bright_rate"),
    [(BinaryChannel(0.2, 0.05), 0.2, 0.05), (Specks(0.1, 3), 0.1, 0), (Specks(0.1, is_bright=True), 0, 0.1)],
)
def test_binary_noise_has_its_rate_in_each_direction(noise, dark_rate, bright_rate):
    clean = np.repeat([3, 200], 300)[:, None] * np.ones(300, int)
    is_changed = noise.corrupt(clean) != clean
    assert (is_changed[300:].mean(), is_changed[:300].mean()) == pytest.approx((dark_rate, bright_rate), rel=0.1)
    np.testing.assert_allclose(noise.get_transition_matrix(2)[[1, 0], [0, 1]], [dark_rate, bright_rate])
    with pytest.raises(ValueError, match="two values"):
        noise.corrupt(np.arange(3))
