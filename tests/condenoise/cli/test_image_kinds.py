"""The command on each kind of image: depths, palettes, alpha, pages and stacks."""

import os
import re
from pathlib import Path

import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from condenoise import Gaussian, SaltPepper, Symmetric, denoise, files
from condenoise.cli import main
from condenoise.files import memmap
from tests.condenoise.cli.helpers import (
    CLEAN,
    COLOR,
    IMPULSES,
    IMSM,
    LABELS,
    NOISY,
    compute_mse,
    denoise_with_imsm,
    load_image,
    save_image,
    save_palette_png,
)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_output_has_the_dtype_of_the_input(run_cli, dtype):
    tifffile.imwrite("in.tif", NOISY.astype(dtype))
    run_cli(f"denoise in.tif -o out.tif {IMSM}")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), denoise_with_imsm(NOISY.astype(dtype)), strict=True)
    assert os.path.getsize("out.tif") < 1.05 * os.path.getsize("in.tif")


@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
def test_bilevel_scan_keeps_its_polarity(run_cli, photometric):
    page = LABELS > 2
    noisy = Symmetric(0.1).corrupt(page)
    tifffile.imwrite("in.tif", noisy ^ (photometric == "miniswhite"), photometric=photometric)
    run_cli("denoise in.tif -o out.tif --noise symmetric:0.1 --method dude")
    assert compute_mse(load_image("out.tif"), page) < compute_mse(noisy, page) / 3


@pytest.mark.parametrize("noise", ["--noise symmetric:0.1", ""])
def test_palette_labels_are_denoised_as_indices(run_cli, noise):
    palette = [(255, 255, 255), (200, 0, 0), (0, 0, 90), (0, 0, 0)]
    noisy = Symmetric(0.1).corrupt(LABELS)
    save_palette_png("in.png", noisy, palette, bits=2)
    assert "symbol flips" in run_cli(f"denoise in.png -o out.png --method dude {noise}")
    info = png.Reader(bytes=Path("out.png").read_bytes()).read()[3]
    assert (info["palette"], info["bitdepth"]) == (palette, 2)
    assert (load_image("out.png") != LABELS).sum() < 0.7 * (noisy != LABELS).sum()


@pytest.mark.parametrize("order", [np.arange(256)[::-1], np.random.default_rng(0).permutation(256)])
@pytest.mark.parametrize("noise", ["--noise salt-pepper:0.2", ""])
def test_palette_photograph_is_denoised_by_its_colors(run_cli, order, noise):
    save_palette_png("gray.png", np.argsort(order)[NOISY], [(level,) * 3 for level in order.tolist()])
    run_cli(f"denoise gray.png in.png -o out --method imsm {noise}")
    np.testing.assert_array_equal(order[load_image("out/gray.png")], load_image("out/in.png"))
    assert compute_mse(load_image("out/in.png"), CLEAN) < compute_mse(NOISY, CLEAN) / 10


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("clean", [CLEAN, COLOR], ids=["gray", "color"])
def test_alpha_is_copied(run_cli, clean, suffix):
    noisy = IMPULSES.corrupt(clean)
    alpha = IMPULSES.corrupt(CLEAN.T, seed=1)
    save_image(f"in.{suffix}", np.dstack([noisy, alpha]))
    run_cli(f"denoise in.{suffix} -o out.{suffix} {IMSM}")
    expected = denoise_with_imsm(noisy, channel_axis=-1 if noisy.ndim == 3 else None)
    np.testing.assert_array_equal(load_image(f"out.{suffix}"), np.dstack([expected, alpha]))


@pytest.mark.parametrize("options", ["--noise symmetric:0.1 --method dude", IMSM])
def test_transparent_palette_entry_stays_on_its_pixels(run_cli, options):
    save_palette_png("in.png", Symmetric(0.1).corrupt(LABELS), [(85 * n,) * 3 + (255 * (n != 1),) for n in range(4)])
    run_cli(f"denoise in.png -o out.png {options}")
    np.testing.assert_array_equal(load_image("out.png", "RGBA")[..., 3], load_image("in.png", "RGBA")[..., 3])
    assert (load_image("out.png") != load_image("in.png")).any()


def test_premultiplied_color_does_not_exceed_alpha(run_cli):
    alpha = np.full((64, 64), 100, "u1")
    tifffile.imwrite("in.tif", np.dstack([COLOR.clip(max=100), alpha]), extrasamples=["assocalpha"])
    run_cli("corrupt in.tif -o out.tif --noise gaussian:20")
    assert tifffile.imread("out.tif").max() == 100


@pytest.mark.parametrize("bits", [2, 4, 12])
def test_values_are_clipped_to_a_packed_bit_depth(run_cli, bits):
    maximum = 2**bits - 1
    tifffile.imwrite("in.tif", np.full((16, 16), maximum, "u2" if bits > 8 else "u1"), bitspersample=bits)
    run_cli("corrupt in.tif -o out.tif --noise gaussian:0.5")
    assert maximum - 2 <= tifffile.imread("out.tif").min() < maximum


@pytest.mark.parametrize("sizes", [[16] * 5, [16, 20, 16, 16, 9]])
def test_every_page_is_denoised_and_a_thumbnail_is_copied(run_cli, sizes):
    pages = [IMPULSES.corrupt(CLEAN[8 * n : 8 * n + size, :size], seed=n) for n, size in enumerate(sizes)]
    with tifffile.TiffWriter("in.tif", shaped=False) as writer:
        writer.write(NOISY[:8, :8], subfiletype=1)
        for page in pages:
            writer.write(page)
    run_cli(f"denoise in.tif -o out.tif {IMSM} --report")
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_equal(
            [page.asarray() for page in tiff.pages], [NOISY[:8, :8], *map(denoise_with_imsm, pages)]
        )


def test_hyperstack_keeps_its_channel_axis_and_calibration(run_cli):
    stack = IMPULSES.corrupt(COLOR.transpose(2, 0, 1).reshape(3, 2, 32, 64))
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(4, 4), metadata={"axes": "ZCYX", "unit": "um"})
    run_cli(f"denoise in.tif -o out.tif {IMSM}")
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), denoise_with_imsm(stack, channel_axis=1))
        assert (tiff.series[0].axes, tiff.pages.first.resolution, tiff.imagej_metadata["unit"]) == (
            "ZCYX",
            (4, 4),
            "um",
        )


@pytest.mark.parametrize(("channel_count", "dtype"), [(2, "u2"), (3, "f4")])
def test_dim_spot_in_one_fluorescence_channel_is_denoised_as_in_that_channel_alone(run_cli, channel_count, dtype):
    clean = np.full((channel_count, 40, 40), 100.0)
    clean[0] += 30 * np.exp(-((np.indices((40, 40)) - 20) ** 2).sum(axis=0) / 8)
    noisy = Gaussian(10).corrupt(clean.astype(dtype))
    tifffile.imwrite("in.tif", noisy, imagej=True, metadata={"axes": "CYX"})
    run_cli("denoise in.tif -o out.tif")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), [denoise(channel) for channel in noisy])


def test_narrow_tiff_is_a_stack_and_narrow_npy_needs_a_channel_axis(run_cli, run_failing_cli):
    stack = NOISY[:, :15].reshape(5, 64, 3)
    tifffile.imwrite("in.tif", stack, photometric="minisblack")
    np.save("in.npy", stack)
    run_cli(f"denoise in.tif -o out.tif {IMSM}")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), [denoise_with_imsm(plane) for plane in stack])
    assert "--channel-axis" in run_failing_cli(f"denoise in.npy -o out.npy {IMSM}")
    run_cli(f"denoise in.npy -o out.npy {IMSM} --channel-axis -1")
    np.testing.assert_array_equal(np.load("out.npy"), denoise_with_imsm(stack, channel_axis=-1))


def test_gray_stored_as_color_is_denoised_as_gray(run_cli):
    noisy = SaltPepper(0.6, (0, 255)).corrupt(CLEAN)
    save_image("in.png", noisy)
    save_image("rgba.png", load_image("in.png", "RGBA"))
    output = run_cli("denoise rgba.png -o out.png")
    run_cli("denoise in.png -o gray.png")
    assert float(re.search(r"salt and pepper in ([\d.]+)%", output)[1]) == pytest.approx(60, abs=3)
    np.testing.assert_array_equal(load_image("out.png"), load_image("gray.png", "RGBA"))
    assert np.isin(noisy[load_image("gray.png") != noisy], (0, 255)).all()
    assert compute_mse(load_image("gray.png"), CLEAN) < compute_mse(noisy, CLEAN) / 10


@pytest.mark.parametrize("name", ["stack.tif", "stack.npy"])
def test_memory_mapped_stack_gives_the_same_bytes(name, monkeypatch):
    stack = SaltPepper(0.3).corrupt(np.stack([CLEAN, CLEAN.T, CLEAN[::-1], CLEAN, CLEAN]))
    files.write(name, [files.Picture.of(stack)])
    assert main(f"denoise {name} -o memory/ {IMSM}".split()) == 0
    monkeypatch.setattr(memmap, "MAX_IN_MEMORY_BYTE_COUNT", 100)
    assert isinstance(memmap.copy_array(stack).base, np.memmap)
    assert main(f"denoise {name} -o disk/ {IMSM}".split()) == 0
    assert Path("disk", name).read_bytes() == Path("memory", name).read_bytes() != Path(name).read_bytes()


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"quality": 60}),
        ("a.jpg", "CMYK", {}),
        ("a.png", "P", {"transparency": 3}),
        ("a.png", "RGBA", {}),
        ("a.tif", "1", {"compression": "group4"}),
        ("a.tif", "L", {"compression": "jpeg"}),
        ("a.tif", "F", {}),
    ],
)
def test_file_with_nothing_to_remove_keeps_its_pixels(run_cli, name, mode, options):
    Image.fromarray(COLOR).convert(mode).save(name, **options)
    assert "none needed" in run_cli(f"denoise {name} -o out/ --noise gaussian:0")
    np.testing.assert_array_equal(load_image(f"out/{name}"), load_image(name), strict=True)


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_lossy_file_in_which_no_noise_is_found_is_copied(run_cli, suffix):
    save_image(f"in{suffix}", np.add.outer(np.arange(64), np.arange(64)).astype("u1"))
    run_cli(f"denoise in{suffix} -o out{suffix}")
    assert Path(f"out{suffix}").read_bytes() == Path(f"in{suffix}").read_bytes()


def test_score_compares_appearance_and_takes_an_array_in_the_other_files_units(run_cli):
    tifffile.imwrite("inverted.tif", ~NOISY, photometric="miniswhite")
    np.save("stored.npy", ~NOISY)
    assert "PSNR inf" in run_cli("score in.png inverted.tif")
    assert "PSNR inf" in run_cli("score inverted.tif stored.npy")
