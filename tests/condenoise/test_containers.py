"""Dask arrays and `xarray.DataArray`s as the input of `denoise`. test_parallel.py runs one on a cluster."""

import re
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import skimage
import xarray as xr
import zarr

from condenoise import (
    BinaryChannel,
    CameraNoise,
    Gaussian,
    Mixed,
    PoissonGaussian,
    SaltPepper,
    Symmetric,
    denoise,
    estimate_noise,
)
from condenoise.pretrained import adapted_cude

STACK = np.stack([skimage.data.camera()[100 + shift :, 200:][:24, :28] for shift in range(7)])
NOISY = Gaussian(20).corrupt(STACK)
BLURRED_NOISE = CameraNoise(15, blur=0.6)
SPARSE_LABELS = Symmetric(0.1).corrupt((STACK.mean() < STACK).astype(np.uint8))
SPARSE_LABELS[0, :4] = 2  # only the first chunk has this label
WITH_NAN = NOISY.astype(np.float32)
WITH_NAN[:2] = WITH_NAN[4] = WITH_NAN[5, :6, :6] = np.nan
MOSAIC = Gaussian(5).corrupt(np.tile([[40.0, 120], [120, 200]], (4, 16, 16)))
ENLARGED = Gaussian(20).corrupt(STACK[:4, :20, :20]).repeat(2, axis=1).repeat(2, axis=2)
CASES = {
    "estimated noise": (NOISY, None, {}),
    "blind network": (BLURRED_NOISE.corrupt(STACK), BLURRED_NOISE, {"strength": 1.5}),
    "no neighbors": (NOISY[:4], PoissonGaussian(2, 10), {"use_neighbors": False}),
    "channels and two stack axes": (np.stack([NOISY[:4, :12], NOISY[3:, :12]], -1)[None], None, {"channel_axis": -1}),
    "nan": (WITH_NAN, None, {}),
    "mask": (NOISY[:5], Gaussian(20), {"mask": np.tri(24, 28, -10, bool)}),
    "masked array": (np.ma.masked_greater(NOISY[:4], 220), Gaussian(20), {}),
    "mosaic": (MOSAIC, None, {}),
    "enlarged": (ENLARGED, None, {}),
    "mixed": (SaltPepper(0.1).corrupt(NOISY[:4]), Mixed(Gaussian(20), SaltPepper(0.1)), {}),
    "many levels": (SaltPepper(0.2).corrupt(Gaussian(5).corrupt(STACK / 1)), SaltPepper(0.2), {"method": "imsm"}),
    "alphabet": (np.stack([SPARSE_LABELS] * 2), Symmetric(0.1), {"method": "dude", "strength": 0.5}),
    "plane of symbols": (SPARSE_LABELS[0], Symmetric(0.1), {}),
    "stack of symbols": (SPARSE_LABELS[:6].reshape(2, 3, 24, 28), Symmetric(0.1), {}),
    "stack of bits": (SPARSE_LABELS[1:5] > 0, BinaryChannel(0.1, 0.1), {}),
    "sequence": (SPARSE_LABELS.ravel(), Symmetric(0.2), {"method": "dude", "k": 2}),
}


@pytest.fixture(autouse=True)
def limit_work(monkeypatch):
    monkeypatch.setitem(adapted_cude.MAX_STEP_COUNTS, 2, 64)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("case", CASES)
def test_a_dask_array_gives_the_result_of_an_array_in_memory(case):
    noisy, noise, options = CASES[case]
    lazy = da.from_array(noisy, [2 if length < 8 else length // 2 + 1 for length in noisy.shape], asarray=False)
    result = denoise(lazy, noise, **options)
    expected = denoise(noisy, noise, **options)
    assert (type(result), result.chunks) == (da.Array, lazy.chunks)
    actual = result.compute()
    assert not np.array_equal(expected, noisy, equal_nan=True)
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)
    np.testing.assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))


def test_only_the_needed_planes_are_read():
    read_indices = set()

    def read_plane(block_id):
        read_indices.add(block_id[0])
        return NOISY[:1]

    lazy = da.map_blocks(read_plane, chunks=((1,) * 100, (24,), (28,)), meta=NOISY[:0])
    result = denoise(lazy, Gaussian(20))
    assert len(read_indices) <= 4
    read_indices.clear()
    result[20].compute()
    assert read_indices == set(range(18, 24))


def test_noise_is_estimated_from_a_dask_array():
    assert estimate_noise(xr.DataArray(WITH_NAN).chunk(3)) == estimate_noise(WITH_NAN)


@pytest.mark.parametrize(
    ("image", "noise", "options", "message"),
    [
        (NOISY, Gaussian(20), {"out": NOISY.copy()}, "to_zarr"),
        (NOISY / 255, Gaussian(20), {}, "units"),
        (NOISY, Symmetric(0.1, 4), {}, "outside the alphabet"),
        (NOISY, Gaussian(20), {"mask": np.zeros(5, bool)}, "does not fit"),
        (NOISY, Gaussian(20), {"channel_axis": "band"}, "a dimension of a DataArray"),
        (NOISY.astype(complex), Gaussian(20), {}, "complex"),
    ],
)
def test_bad_input_is_refused_before_the_computation(image, noise, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        denoise(da.from_array(image, 2), noise, **options)


@pytest.fixture
def data_array():
    coordinates = {"band": ["a", "b"], "y": np.arange(24) / 2, "x": ("x", np.arange(28), {"units": "µm"}), "time": 3}
    return xr.DataArray(NOISY[:2], coordinates, ("band", "y", "x"), "counts", {"units": "ADU"})


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_data_array_keeps_its_labels(data_array, is_lazy):
    image = data_array.chunk(y=10) if is_lazy else data_array
    mask = (data_array.x < 5) & (data_array.y < 3)  # in another order than the image's dimensions
    result = denoise(image, Gaussian(20), channel_axis="band", mask=mask)
    assert result.chunks == image.chunks
    expected = denoise(NOISY[:2], Gaussian(20), channel_axis=0, mask=mask.values.T)
    xr.testing.assert_identical(result, data_array.copy(data=expected))


def test_a_list_of_data_arrays_gives_one_array(data_array):
    np.testing.assert_array_equal(denoise(list(data_array), Gaussian(20)), denoise(list(NOISY[:2]), Gaussian(20)))


def test_a_mask_with_other_labels_is_refused(data_array):
    mask = data_array > 200
    with pytest.raises(ValueError, match="mask has the dimensions"):
        denoise(data_array, mask=mask.rename(x="column"))
    with pytest.raises(ValueError, match="align"):
        denoise(data_array, mask=mask.isel(x=slice(None, None, -1)))


def test_neither_package_is_imported_for_other_arrays():
    script = "import sys, numpy, condenoise; condenoise.denoise(numpy.eye(9)); print(*sys.modules)"
    module_names = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "condenoise.api" in module_names
    assert not {"dask", "xarray"} & set(module_names)


@pytest.mark.parametrize("zarr_format", [2, 3], ids=["OME-Zarr 0.4", "OME-Zarr 0.5"])
def test_the_documented_function_denoises_each_level_of_an_ome_zarr_store(tmp_path, zarr_format):
    noisy = Gaussian(20).corrupt(np.full((2, 2, 32, 32), 500, np.uint16))
    axes = [{"name": name, "type": "channel" if name == "c" else "space"} for name in "czyx"]
    metadata = {"multiscales": [{"axes": axes, "datasets": [{"path": "s0"}, {"path": "s1"}]}]}
    attributes = metadata if zarr_format == 2 else {"ome": metadata}
    group = zarr.create_group(tmp_path / "in.zarr", zarr_format=zarr_format, attributes=attributes)
    group.create_array("s0", data=noisy, chunks=(1, 1, 16, 16))
    group.create_array("s1", data=noisy[..., ::2, ::2], chunks=(1, 1, 16, 16))
    text = (Path(__file__).parents[2] / "docs/arrays.md").read_text(encoding="utf-8")
    namespace = {"np": np, "da": da, "denoise": denoise}
    exec(re.search(r"## OME-Zarr.*?```python\n(.*?)```", text, re.DOTALL)[1], namespace)
    namespace["denoise_ome_zarr"](tmp_path / "in.zarr", tmp_path / "out.zarr")
    result = zarr.open_group(tmp_path / "out.zarr", mode="r")
    expected = denoise(noisy, channel_axis=0)
    assert dict(result.attrs) == attributes
    np.testing.assert_array_equal(result["s0"][:], expected)
    np.testing.assert_array_equal(result["s1"][:], expected[..., 1::2, 1::2])
