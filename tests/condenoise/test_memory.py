"""A stack needs the memory of a few planes, and a plane that cannot fit is refused."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import skimage

from condenoise import CameraNoise, Gaussian, PoissonGaussian, SaltPepper, denoise, estimate_noise, execution, files
from condenoise._utils import invalid
from condenoise._utils.lazy_stack import map_planes
from condenoise.estimation.sample import extract_planes
from condenoise.files import memmap
from condenoise.pretrained.continuous_methods import ModeledNoiseDenoiser

CLEAN = skimage.data.camera()[70:198, 180:308]
NOISE = PoissonGaussian(1, 10)
PLANE = NOISE.corrupt(CLEAN.astype(np.float32) + 100)
MASK = np.random.default_rng(0).random(PLANE.shape) < 0.05
PLANE_COUNTS = (16, 80)


def measure_peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure_bytes_per_added_pixel(prepare_call):
    """`prepare_call` takes a number of planes, and returns the function to measure."""
    prepare_call(PLANE_COUNTS[0])()  # imports modules
    short_peak, long_peak = (measure_peak_memory(prepare_call(count)) for count in PLANE_COUNTS)
    return (long_peak - short_peak) / (np.ptp(PLANE_COUNTS) * PLANE.size)


@pytest.fixture
def skip_network(monkeypatch):
    monkeypatch.setattr(ModeledNoiseDenoiser, "denoise", lambda self, image, context: image + 1)


@pytest.mark.usefixtures("skip_network")
@pytest.mark.parametrize(
    ("plane", "mask"),
    [
        (np.where(MASK, np.nan, PLANE), None),
        (PLANE.astype(np.int16), MASK),
        (PLANE + np.tile(np.float32([[0, 200], [200, 400]]), (64, 64)), MASK),
        (PLANE[:64, :64].repeat(2, 0).repeat(2, 1), None),
    ],
    ids=["NaN", "mask", "mosaic", "replicated"],
)
def test_memory_does_not_grow_with_a_memory_mapped_stack(tmp_path, plane, mask):
    def prepare_call(plane_count):
        shape = (plane_count, *plane.shape)
        stack, out = (np.memmap(tmp_path / f"{name}{plane_count}", plane.dtype, "w+", shape=shape) for name in "ab")
        stack[...] = plane
        return lambda: denoise(stack, NOISE, mask=mask, out=out)

    assert measure_bytes_per_added_pixel(prepare_call) < 0.2


@pytest.mark.usefixtures("skip_network")
@pytest.mark.parametrize(
    ("samples", "axes", "attributes"),
    [
        (np.where(MASK, -1, PLANE).astype(np.int16), "ZYX", {"no_data_range": (-1, -1)}),
        (np.dstack([PLANE, ~MASK]).astype(np.uint16), "ZYXS", {"alpha_channel_count": 1}),
    ],
    ids=["no-data value", "alpha"],
)
def test_memory_does_not_grow_with_the_stack_of_a_file(monkeypatch, samples, axes, attributes):
    monkeypatch.setattr(memmap, "MAX_IN_MEMORY_BYTE_COUNT", 0)
    monkeypatch.setattr(memmap, "BLOCK_BYTE_COUNT", 2**12)

    def prepare_call(plane_count):
        image = files.Picture(np.stack([samples] * plane_count), axes, **attributes)
        return lambda: files.denoise(image, NOISE)

    assert measure_bytes_per_added_pixel(prepare_call) < 0.2


def test_estimation_fills_one_plane_at_a_time(monkeypatch):
    sizes = []
    fill_invalid_pixels = invalid._fill_invalid_pixels
    monkeypatch.setattr(
        invalid, "_fill_invalid_pixels", lambda *arrays: sizes.append(arrays[0].size) or fill_invalid_pixels(*arrays)
    )
    noise = estimate_noise(Gaussian(15).corrupt(np.stack([CLEAN] * 3)), mask=MASK)
    assert noise.sigma == pytest.approx(15, rel=0.15)
    assert max(sizes) == PLANE.size


def test_lazy_stack_equals_the_array():
    stack = np.random.default_rng(0).random((2, 3, 4, 9, 10))
    lazy, expected = map_planes(lambda planes: -planes[..., ::2], stack), -stack[..., ::2]
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert (lazy.min(), lazy.max()) == (expected.min(), expected.max())
    for key in (1, np.s_[:, 2, 3], (0, 1, 2)):
        np.testing.assert_array_equal(np.asarray(lazy[key]), expected[key], strict=True)
    np.testing.assert_array_equal(lazy[0, 1, 2][2:5, :3], expected[0, 1, 2, 2:5, :3], strict=True)
    np.testing.assert_array_equal(extract_planes(lazy[1], 200), extract_planes(expected[1], 200), strict=True)


@pytest.fixture
def set_total_memory(monkeypatch):
    return lambda byte_count: monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=byte_count))


@pytest.mark.parametrize("noise", [None, NOISE])
def test_a_plane_that_cannot_fit_is_refused_before_denoising(set_total_memory, monkeypatch, noise):
    set_total_memory(PLANE.size * 20)
    monkeypatch.delattr(execution.registry, "create_denoiser")
    with pytest.raises(MemoryError, match=r"16,384 pixels needs at least 0.000488 GiB.* has 0.000305 GiB; crop"):
        denoise(PLANE, noise)


def test_invalid_pixels_are_not_filled_in_a_plane_that_cannot_fit(set_total_memory):
    set_total_memory(PLANE.size)
    with pytest.raises(MemoryError, match="16,384 pixels"):
        estimate_noise(PLANE, mask=MASK)


@pytest.mark.parametrize(("image", "noise"), [(PLANE, Gaussian(0)), (np.ones_like(PLANE), NOISE)])
def test_a_plane_with_nothing_to_remove_is_not_refused(set_total_memory, image, noise):
    set_total_memory(PLANE.size)
    np.testing.assert_array_equal(denoise(image, noise), image)


@pytest.mark.parametrize("noise", [Gaussian(10), CameraNoise(10), SaltPepper(0.1)])
def test_a_plane_that_fits_is_not_refused(set_total_memory, noise):
    noisy = (Gaussian(10) if isinstance(noise, CameraNoise) else noise).corrupt(CLEAN[:64, :64])
    expected = denoise(noisy, noise)
    set_total_memory(measure_peak_memory(lambda: denoise(noisy, noise)))
    np.testing.assert_array_equal(denoise(noisy, noise), expected)
