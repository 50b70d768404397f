"""What every format does with damaged files, limits, failed writes and conversion."""

import gzip
import os
import resource
import signal
import struct
import subprocess
import sys
import tracemalloc
from importlib.util import find_spec

import nibabel
import numpy as np
import pytest
from PIL import Image

from condenoise import Gaussian, files
from condenoise._utils import extras
from condenoise.cli import main
from condenoise.files import FileError, Picture, limits, memmap
from tests.condenoise.files.examples import round_trip, run_command, write_example
from tests.condenoise.files.helpers import assert_same_array, make_random_array, read_single_image

STACK_SUFFIXES = [".fits", ".fits.gz", ".nii", ".nii.gz", ".dcm", ".mrc", ".mrc.gz"]
SUFFIXES = [*STACK_SUFFIXES, ".heic", ".webp", ".avif", ".bmp", ".ppm", ".pgm", ".pbm"]
SUFFIXES += [".png", ".jpg", ".tif", ".npy"]


@pytest.fixture(params=SUFFIXES)
def example_path(request, tmp_path):
    return write_example(tmp_path / f"in{request.param}")


def test_zero_noise_keeps_the_pixels_and_omits_nothing(example_path, capfd):
    assert_same_array(read_single_image(round_trip(example_path)).samples, read_single_image(example_path).samples)
    out, err = capfd.readouterr()
    assert "left out" not in out
    assert err == ""


def test_truncated_file_is_rejected_unless_its_pixels_are_complete(example_path, capfd, caplog, recwarn):
    data = example_path.read_bytes()
    expected = read_single_image(example_path).pixels
    lengths = range(0, len(data), len(data) // 47)
    error_count = 0
    for length in lengths:
        example_path.write_bytes(data[:length])
        try:
            assert_same_array(read_single_image(example_path).pixels, expected)
        except FileError:
            error_count += 1
    assert error_count > 0.9 * len(lengths)
    assert (capfd.readouterr().err, caplog.text, recwarn.list) == ("", "", [])


@pytest.mark.parametrize("limit_name", ["MAX_PLANE_PIXEL_COUNT", "MAX_DECODED_BYTE_COUNT"])
def test_size_limits_apply(example_path, monkeypatch, limit_name):
    monkeypatch.setattr(limits, limit_name, 500)
    with pytest.raises(FileError, match="too large"):
        files.read(example_path)


def write_oversized_header(path, side_length):
    """Write a small file whose header declares that it is `side_length` pixels high and wide."""
    encode_size = {
        ".fits": lambda width, height: [b"%20d" % width, b"%20d" % height],
        ".nii": lambda width, height: [struct.pack("<HHH", 3, width, height)],
        ".dcm": lambda width, height: [struct.pack("<2sHH", b"US", 2, length) for length in (width, height)],
        ".mrc": lambda width, height: [struct.pack("<ii", width, height)],
        ".heic": lambda width, height: [struct.pack(">4s4xII", b"ispe", width, height)],
        ".avif": lambda width, height: [struct.pack(">4s4xII", b"ispe", width, height)],
        ".bmp": lambda width, height: [struct.pack("<ii", width, height)],
        ".ppm": lambda width, height: [b"%d %d" % (width, height)],
    }[path.suffix]
    if path.suffix == ".heic":  # a smaller image is padded, and its size is in another box
        files.write(path, [Picture.of(make_random_array(64, 64))])
    else:
        write_example(path)
    height, width = read_single_image(path).channels_last.shape[-3:-1]
    data = path.read_bytes()
    for old, new in zip(encode_size(width, height), encode_size(side_length, side_length), strict=True):
        data = data.replace(old, new, 1)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", [".fits", ".dcm", ".mrc", ".heic", ".avif", ".bmp", ".ppm"])
def test_header_over_the_size_limit_is_rejected(tmp_path, suffix):
    with pytest.raises(FileError, match=r"too large.*60000 x 60000"):
        files.read(write_oversized_header(tmp_path / f"in{suffix}", 60000))


@pytest.mark.parametrize(
    ("shape", "expected_message"), [((60000, 60000), "60000 x 60000"), ((999, 999, 10**6), "limit is 16 GiB")]
)
def test_nifti_2_header_over_a_size_limit_is_rejected(tmp_path, shape, expected_message):
    header = nibabel.Nifti2Header()  # a side in NIfTI-1 cannot exceed the limit
    header.set_data_shape(shape)
    with (tmp_path / "in.nii").open("wb") as file:
        header.write_to(file)
    with pytest.raises(FileError, match=f"too large.*{expected_message}"):
        files.read(tmp_path / "in.nii")


def test_webp_canvas_over_the_size_limit_is_rejected(tmp_path):
    path = tmp_path / "in.webp"  # only the canvas of an animation can exceed the limit
    Image.new("RGB", (8, 8)).save(path, save_all=True, append_images=[Image.new("RGB", (8, 8), "red")])
    old_size, new_size = (2 * (side_length - 1).to_bytes(3, "little") for side_length in (8, 60000))
    path.write_bytes(path.read_bytes().replace(old_size, new_size, 1))
    with pytest.raises(FileError, match="too large"):
        files.read(path)


# libavif scales a frame to the declared size, and WebP's canvas may exceed its frames.
@pytest.mark.parametrize("suffix", [".fits", ".nii", ".dcm", ".mrc", ".heic", ".bmp", ".ppm"])
def test_header_larger_than_the_data_is_rejected(tmp_path, suffix):
    with pytest.raises(FileError, match="damaged"):
        files.read(write_oversized_header(tmp_path / f"in{suffix}", 2000))


@pytest.mark.parametrize("suffix", [".fits.gz", ".nii.gz", ".mrc.gz"])
def test_gzip_checksum_error_is_rejected(tmp_path, suffix):
    path = write_example(tmp_path / f"in{suffix}")
    data = bytearray(path.read_bytes())
    data[-8] ^= 1
    path.write_bytes(data)
    with pytest.raises(FileError, match="damaged"):
        files.read(path)


def test_gzip_of_another_format_is_rejected(tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(write_example(tmp_path / "in.bmp").read_bytes()))
    with pytest.raises(FileError, match="must hold FITS, NIfTI or MRC"):
        files.read(tmp_path / "in.gz")


def test_failed_write_keeps_the_previous_output(example_path):
    images = [files.corrupt(read_single_image(example_path), Gaussian(2))]
    previous_data = example_path.read_bytes()
    file_size_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="File too large"):  # noqa: PT012
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (500, file_size_limits[1]))
            files.write(example_path, images)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, file_size_limits)
    assert example_path.read_bytes() == previous_data
    assert list(example_path.parent.iterdir()) == [example_path]


def test_interrupted_write_leaves_no_file(example_path, monkeypatch, capfd):
    monkeypatch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
    output = example_path.with_name(f"out-{example_path.name}")
    assert main(["denoise", str(example_path), "-o", str(output), "--noise", "gaussian:0"]) == 130
    assert capfd.readouterr().err == "condenoise: interrupted\n"
    assert list(example_path.parent.iterdir()) == [example_path]


@pytest.mark.parametrize("suffix", STACK_SUFFIXES)
def test_stack_is_not_held_in_memory(tmp_path, monkeypatch, suffix):
    stack = np.zeros((128, 256, 256), "i2")
    source = write_example(tmp_path / f"in{suffix}", stack)
    files.check(source, files.read(source))  # imports the library
    monkeypatch.setattr(memmap, "MAX_IN_MEMORY_BYTE_COUNT", 2**20)
    tracemalloc.start()
    try:
        image = read_single_image(source)
        image.samples[0, 0, 0] = 1
        files.write(tmp_path / f"out{suffix}", [image])
        _, peak_byte_count = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_byte_count < stack.nbytes / 3


@pytest.mark.parametrize(
    ("suffix", "module_name"),
    [(".fits", "astropy"), (".nii.gz", "nibabel"), (".dcm", "pydicom"), (".mrc", "mrcfile"), (".heic", "pillow_heif")],
)
def test_missing_extra_is_one_line_with_the_install_command(tmp_path, monkeypatch, capfd, suffix, module_name):
    source = write_example(tmp_path / f"in{suffix}")
    other_source = write_example(tmp_path / "in.bmp")
    capfd.readouterr()
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name == module_name else find_spec(name))
    for path in (source, other_source):
        assert main(["denoise", str(path), "-o", str(tmp_path / f"out{suffix}")]) == 1
        (line,) = capfd.readouterr().err.splitlines()
        assert f'needs {module_name}: run pip install ".[formats]"' in line


def test_directory_without_the_extra_names_it_and_processes_the_other_files(tmp_path, monkeypatch, capfd):
    (tmp_path / "in").mkdir()
    write_example(tmp_path / "in/a.dcm").rename(tmp_path / "in/IM0001")
    write_example(tmp_path / "in/b.bmp")
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert main(["denoise", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--noise", "gaussian:0"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert 'needs pydicom: run pip install ".[formats]"' in line
    assert os.listdir(tmp_path / "out") == ["b.bmp"]


def test_libraries_are_imported_only_on_use():
    script = "import sys, condenoise.commands; print(*sys.modules)"
    module_names = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "condenoise.files.fits" in module_names
    assert not {"astropy", "nibabel", "pydicom", "mrcfile", "pillow_heif"} & set(module_names)


def test_directory_includes_every_format(tmp_path):
    (tmp_path / "in").mkdir()
    names = {write_example(tmp_path / "in" / f"a{suffix}").name for suffix in SUFFIXES}
    run_command("denoise", tmp_path / "in", "-o", tmp_path / "out", "--noise", "gaussian:0")
    assert {path.name for path in (tmp_path / "out").iterdir()} == names


@pytest.mark.parametrize("suffix", [".fits", ".nii.gz", ".mrc"])
@pytest.mark.parametrize("dtype", ["i1", "u2", ">u2", "i2", "f4"])
def test_array_converts_to_a_scientific_format(tmp_path, suffix, dtype):
    array = make_random_array(5, 6, 7, maximum=65535).astype(dtype)
    assert files.write(tmp_path / f"out{suffix}", [Picture.of(array)]) == []
    assert_same_array(read_single_image(tmp_path / f"out{suffix}").samples, array.astype(dtype.removeprefix(">")))


@pytest.mark.parametrize(
    ("suffix", "expected_name"),
    [(".fits", "FITS header"), (".nii", "NIfTI header"), (".dcm", "DICOM attributes"), (".mrc", "MRC header")],
)
def test_conversion_names_the_omitted_header(tmp_path, suffix, expected_name):
    (omitted_name,) = files.write(tmp_path / "out.tif", files.read(write_example(tmp_path / f"in{suffix}")))
    assert expected_name in omitted_name


RGB = Picture.of(make_random_array(8, 8, 3), -1)
RGBA = Picture(make_random_array(8, 8, 4), "YXS", "RGB", alpha_channel_count=1)


@pytest.mark.parametrize(
    ("image", "name", "expected_message"),
    [
        (RGB, "a.fits", "color"),
        (RGB, "a.nii", "color"),
        (RGB, "a.mrc", "color"),
        (RGB, "a.dcm", "no DICOM attributes"),
        (RGBA, "a.ppm", "alpha"),
        (Picture.of(np.zeros((8, 8), "f2")), "a.nii", "float16"),
        (Picture.of(np.zeros((8, 8), "f8")), "a.mrc", "float64"),
        (Picture.of(np.zeros((8, 8), "i2")), "a.pgm", "int16"),
        (Picture.of(np.zeros((1, 20000), "u1")), "a.webp", "16383"),
        *[(Picture.of(np.zeros((8, 8), "u2")), f"a.{name}", "16-bit") for name in ("webp", "avif", "heic", "bmp")],
        *[(Picture.of(np.zeros((5, 8, 8), "u1")), f"a.{name}", "stack") for name in ("webp", "heic", "bmp", "pgm")],
    ],
)
def test_format_that_cannot_store_the_image_is_rejected(tmp_path, image, name, expected_message):
    with pytest.raises(FileError, match=expected_message):
        files.check(tmp_path / name, [image])


def test_no_data_pixels_are_neither_changed_nor_created():
    samples = make_random_array(32, 32, maximum=5)
    result = files.corrupt(Picture(samples, "YX", no_data_range=(0, 1)), Gaussian(3)).samples
    assert_same_array(result <= 1, samples <= 1)
    assert_same_array(result[samples <= 1], samples[samples <= 1])
    assert (result != samples).any()


def test_format_is_detected_whatever_the_suffix(example_path):
    expected = read_single_image(example_path)
    image = read_single_image(example_path.rename(example_path.with_name("in.png")))
    assert image.format_name == expected.format_name
