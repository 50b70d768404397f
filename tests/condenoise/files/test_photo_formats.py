"""HEIC, WebP, AVIF, BMP and the quality of JPEG, checked by pillow-heif and Pillow."""

from dataclasses import replace

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import skimage
from PIL import ExifTags, Image, ImageOps

from condenoise import Gaussian, files
from condenoise.files import Picture
from tests.condenoise.files.examples import round_trip
from tests.condenoise.files.helpers import (
    PROFILE,
    add_noise_to_file,
    assert_same_array,
    copy_file,
    make_ramp,
    make_random_array,
    read_single_image,
)

PHOTO = skimage.data.astronaut()[60:124, 180:260]
XMP = b"<x:xmpmeta/>"
SUFFIXES = [".heic", ".webp", ".avif"]


def open_displayed(path):
    """Return the image as a viewer shows it, and its metadata."""
    if path.suffix == ".heic":
        heif_file = pillow_heif.open_heif(path)
        return np.asarray(heif_file), heif_file.info
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image)), image.info


def write_photo(path, orientation=6):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Make: "Camera", ExifTags.Base.Orientation: orientation})
    options = {"exif": tags.tobytes(), "xmp": XMP, "icc_profile": PROFILE, "quality": 50}
    if path.suffix == ".heic":
        pillow_heif.encode("RGB", PHOTO.shape[1::-1], PHOTO.tobytes(), path, **options)
    else:
        Image.fromarray(PHOTO).save(path, **options)
    return path


def compute_rmse(actual, expected):
    return np.sqrt(np.mean((actual.astype(float) - expected) ** 2))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unchanged_pixels_are_not_encoded_again(tmp_path, suffix):
    source = write_photo(tmp_path / f"in{suffix}")
    assert round_trip(source).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_metadata_and_orientation_are_preserved_with_new_pixels(tmp_path, suffix):
    source = write_photo(tmp_path / f"in{suffix}")
    output, omitted_names = add_noise_to_file(source)
    before, before_info = open_displayed(source)
    after, after_info = open_displayed(output)
    assert omitted_names == []
    assert 1 < compute_rmse(after, before) < 3
    assert all(after_info[name] == before_info[name] for name in ("exif", "xmp", "icc_profile"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic_converts_to_png_with_the_same_appearance(tmp_path, orientation):
    source = write_photo(tmp_path / "in.heic", orientation)
    assert_same_array(open_displayed(copy_file(source, "out.png"))[0], open_displayed(source)[0])


@pytest.fixture(scope="module")
def estimate():
    return files.denoise(files.corrupt(Picture.of(PHOTO, -1), Gaussian(5)), Gaussian(5))


def test_denoising_is_recorded(estimate):
    assert [line.split()[1] for line in estimate.history] == ["added", "denoised"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_encoding_adds_less_error_than_denoising_leaves(tmp_path, estimate, suffix):
    files.write(tmp_path / f"out{suffix}", [estimate])
    decoded, _ = open_displayed(tmp_path / f"out{suffix}")
    assert compute_rmse(decoded, estimate.pixels) < compute_rmse(estimate.pixels, PHOTO) / 2


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".jpg"])
def test_encoding_adds_less_error_than_denoising_of_weak_noise_leaves(tmp_path, suffix):
    estimate = files.denoise(files.corrupt(Picture.of(PHOTO, -1), Gaussian(2)), Gaussian(2))
    files.write(tmp_path / f"out{suffix}", [estimate])
    decoded, _ = open_displayed(tmp_path / f"out{suffix}")
    assert compute_rmse(decoded, estimate.pixels) < compute_rmse(estimate.pixels, PHOTO)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bmp"])
def test_alpha_is_exact(tmp_path, suffix):
    alpha = make_random_array(*PHOTO.shape[:2])
    files.write(tmp_path / f"in{suffix}", [Picture(np.dstack([PHOTO, alpha]), "YXS", "RGB", alpha_channel_count=1)])
    output, _ = add_noise_to_file(tmp_path / f"in{suffix}")
    assert_same_array(open_displayed(output)[0][..., 3], alpha)


@pytest.mark.parametrize("suffix", [".heic", ".avif", ".bmp"])
def test_gray_stays_gray(tmp_path, suffix):
    files.write(tmp_path / f"in{suffix}", [Picture.of(PHOTO[..., 1])])
    output, _ = add_noise_to_file(tmp_path / f"in{suffix}")
    assert compute_rmse(read_single_image(output).samples, PHOTO[..., 1]) < 3


@pytest.mark.parametrize("suffix", [".webp", ".avif"])
def test_animation_keeps_its_frames_and_durations(tmp_path, suffix):
    first, *others = (Image.fromarray(make_ramp(16, 24, 3) + 20 * index) for index in range(3))
    first.save(tmp_path / f"in{suffix}", save_all=True, append_images=others, duration=[30, 50, 70])
    output, _ = add_noise_to_file(tmp_path / f"in{suffix}")
    with Image.open(output) as animation:
        for index, duration in enumerate([30, 50, 70]):
            animation.seek(index)
            assert compute_rmse(np.asarray(animation.convert("RGB")), make_ramp(16, 24, 3) + 20 * index) < 5
            assert animation.info["duration"] == duration


def test_heic_keeps_its_bit_depth_and_images_and_primary_index(tmp_path):
    samples = 4 * PHOTO.astype("<u2")
    heif_file = pillow_heif.HeifFile()
    heif_file.add_frombytes("L", (16, 16), bytes(256))
    heif_file.add_frombytes("RGB;10", samples.shape[1::-1], samples.tobytes()).info["bit_depth"] = 10
    heif_file.save(tmp_path / "in.heic", primary_index=1, quality=-1, chroma=444, transfer_characteristics=16)
    output, _ = add_noise_to_file(tmp_path / "in.heic")
    result = pillow_heif.open_heif(output, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    assert ([image.mode for image in result], result.primary_index) == (["L", "RGB;10"], 1)
    assert result.info["nclx_profile"]["transfer_characteristics"] == 16
    assert compute_rmse(np.asarray(result), samples) < 5


def test_avif_keeps_10_bits_and_the_transfer_function(tmp_path):
    samples = 4 * PHOTO.astype("u2")
    (tmp_path / "in.avif").write_bytes(imagecodecs.avif_encode(samples, bitspersample=10, transfer=16, speed=10))
    output, omitted_names = add_noise_to_file(tmp_path / "in.avif")
    info = imagecodecs.avif_info(output.read_bytes())
    assert (info["bitspersample"], info["transfer"], omitted_names) == (10, 16, [])
    assert compute_rmse(imagecodecs.avif_decode(output.read_bytes()), samples) < 2.5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("bit_depth", "channel_count"), [(10, 3), (12, 4)])
def test_avif_above_8_bits_keeps_its_metadata_and_orientation(tmp_path, bit_depth, channel_count, orientation):
    photo = read_single_image(write_photo(tmp_path / "8-bit.avif", orientation))
    samples = np.dstack([photo.samples, 255 - photo.samples[..., 0]])[:16, :24, :channel_count]
    deep_samples = samples.astype("u2") << (bit_depth - 8)
    image = replace(photo, samples=deep_samples, packed_bit_depth=bit_depth, alpha_channel_count=channel_count - 3)
    files.write(tmp_path / "in.avif", [image])
    assert_same_array(imagecodecs.avif_decode((tmp_path / "in.avif").read_bytes()), deep_samples)
    output, omitted_names = add_noise_to_file(tmp_path / "in.avif")
    with Image.open(output) as result:
        assert dict(result.getexif()) == {ExifTags.Base.Make: "Camera"} | (
            {ExifTags.Base.Orientation: orientation} if orientation > 1 else {}
        )
        assert (result.info["xmp"], result.info["icc_profile"], omitted_names) == (XMP, PROFILE, [])
        assert compute_rmse(np.asarray(result), samples) < 1.5


@pytest.mark.parametrize("frame_count", [1, 3])
def test_avif_of_8_bits_keeps_its_primaries_and_transfer_function(tmp_path, frame_count):
    frames = np.stack([PHOTO[:16, :24]] * frame_count).squeeze()
    (tmp_path / "in.avif").write_bytes(imagecodecs.avif_encode(frames, primaries=12, transfer=18, speed=10))
    output, omitted_names = add_noise_to_file(tmp_path / "in.avif")
    info = imagecodecs.avif_info(output.read_bytes())
    assert (info["primaries"], info["transfer"], omitted_names) == (12, 18, [])
    assert compute_rmse(imagecodecs.avif_decode(output.read_bytes()), frames) < 3


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp_round_trips_byte_for_byte(tmp_path, mode):
    Image.fromarray(PHOTO[:, :77]).convert(mode).save(tmp_path / "in.bmp", dpi=(300, 150))
    assert round_trip(tmp_path / "in.bmp").read_bytes() == (tmp_path / "in.bmp").read_bytes()
