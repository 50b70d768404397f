"""DICOM files and series, checked by pydicom."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from condenoise import Gaussian, files
from condenoise.cli import main
from condenoise.files.dicom import series
from tests.condenoise.files.examples import SERIES_UID, create_dataset, round_trip, run_command, save_dataset
from tests.condenoise.files.helpers import add_noise_to_file, assert_same_array, make_random_array, read_single_image

SLICES = make_random_array(4, 33, 35, maximum=4095, dtype="i2") - 2048
DERIVATION_KEYWORDS = {
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "ImageType",
    "DerivationDescription",
    "SourceImageSequence",
}


def write_series(directory, names="cadb", **attributes):
    """Write SLICES in order of position, with file names and instance numbers in other orders."""
    for index, name in enumerate(names):
        dataset = create_dataset(SLICES[index], InstanceNumber=index % 2, **attributes)
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dataset.ImagePositionPatient = [0, 0, 5 * index]
        save_dataset(directory / name, dataset)
    return directory


@pytest.mark.parametrize(
    ("pixels", "photometric_interpretation", "attributes"),
    [
        (SLICES[0], "MONOCHROME2", {"RescaleSlope": 2, "RescaleIntercept": -1024, "PixelSpacing": [0.5, 0.7]}),
        (SLICES, "MONOCHROME1", {}),
        (make_random_array(9, 11, 3), "RGB", {}),
        (make_random_array(2, 9, 11, 3), "RGB", {"PlanarConfiguration": 1}),
    ],
)
def test_output_differs_only_in_being_derived(tmp_path, pixels, photometric_interpretation, attributes):
    before = create_dataset(pixels, photometric_interpretation, **attributes)
    before.add_new(0x7FE11001, "OB", bytes(70000))  # private, after the pixels, and long enough to be deferred
    after = pydicom.dcmread(round_trip(save_dataset(tmp_path / "in.dcm", before)))
    before = pydicom.dcmread(tmp_path / "in.dcm")
    assert {element.keyword for element in (*before, *after) if before.get(element.tag) != after.get(element.tag)} == (
        DERIVATION_KEYWORDS
    )
    assert after.ImageType == ["DERIVED", "PRIMARY", "AXIAL"]
    assert after.file_meta.MediaStorageSOPInstanceUID == after.SOPInstanceUID
    assert after.SourceImageSequence[0].ReferencedSOPInstanceUID == before.SOPInstanceUID


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_uncompressed_transfer_syntax_is_preserved(tmp_path, syntax):
    dataset = create_dataset(SLICES)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = SLICES.astype("<i2" if syntax.is_little_endian else ">i2").tobytes()
    result = pydicom.dcmread(round_trip(save_dataset(tmp_path / "in.dcm", dataset)))
    assert result.file_meta.TransferSyntaxUID == syntax
    np.testing.assert_array_equal(result.pixel_array, SLICES)


@pytest.mark.parametrize("frame_count", [1, 4])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda frame: imagecodecs.jpeg8_encode(frame.view("u2"), lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, lambda frame: imagecodecs.jpegls_encode(frame.view("u2"))),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="J2K")),
    ],
)
def test_compressed_pixels_are_decoded_and_the_compression_is_named(tmp_path, syntax, encode, frame_count):
    pixels = SLICES[:frame_count].squeeze()
    dataset = create_dataset(pixels)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = pydicom.encaps.encapsulate([bytes(encode(frame)) for frame in SLICES[:frame_count]])
    images = files.read(save_dataset(tmp_path / "in.dcm", dataset))
    assert files.write(tmp_path / "out.dcm", images) == [f"the compression ({syntax.name})"]
    assert_same_array(pydicom.dcmread(tmp_path / "out.dcm").pixel_array, pixels)


def test_padding_is_preserved_and_pixels_stay_within_the_stored_bits(tmp_path):
    pixels = np.where(SLICES[0] < 0, -2000, 2047).astype("i2")
    dataset = create_dataset(pixels, bits_stored=12)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    dataset.add_new("LargestImagePixelValue", "SS", 0)
    output, _ = add_noise_to_file(save_dataset(tmp_path / "in.dcm", dataset))
    result = pydicom.dcmread(output)
    assert result.DerivationDescription.startswith("condenoise: added")
    assert_same_array(result.pixel_array == -2000, pixels == -2000)
    assert 2030 < result.pixel_array[pixels > 0].min() < result.LargestImagePixelValue == 2047


def test_palette_colors_are_read(tmp_path):
    indices = make_random_array(8, 8)
    dataset = create_dataset(indices, "PALETTE COLOR")
    colors = make_random_array(256, 3)
    for name, values in zip(("Red", "Green", "Blue"), colors.T, strict=True):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", (values.astype("<u2") * 257).tobytes())
    image = read_single_image(round_trip(save_dataset(tmp_path / "in.dcm", dataset)))
    assert_same_array(image.expand_palette().pixels, colors[indices])


def test_float_output_is_rejected(tmp_path):
    image = read_single_image(save_dataset(tmp_path / "in.dcm", create_dataset(SLICES)))
    with pytest.raises(files.FileError, match="float32"):
        files.check(tmp_path / "out.dcm", [files.corrupt(image, Gaussian(1), as_float=True)])


def test_slices_are_one_volume_in_order_of_position(tmp_path):
    (image,) = series.read_series(sorted(write_series(tmp_path).iterdir()))
    assert_same_array(image.pixels, SLICES)


def test_slices_with_other_scaling_are_separate_images(tmp_path):
    write_series(tmp_path, "ab", RescaleSlope=1)
    write_series(tmp_path, "cde", RescaleSlope=2)
    assert [len(image.pixels) for image in series.read_series(sorted(tmp_path.iterdir()))] == [2, 3]


def test_each_series_of_a_directory_becomes_one_new_series(tmp_path, capsys):
    write_series(tmp_path / "in")
    write_series(tmp_path / "in", ["x.dcm", "y.dcm"], SeriesInstanceUID="1.2.3.5")
    run_command("denoise", tmp_path / "in", "-o", tmp_path / "out", "--noise", "gaussian:0")
    assert capsys.readouterr().out.count("method:") == 2
    results = {path.name: pydicom.dcmread(path) for path in (tmp_path / "out").iterdir()}
    assert_same_array(np.stack([results[name].pixel_array for name in "cadb"]), SLICES)
    assert [results[name].ImagePositionPatient[2] for name in "cadb"] == [0, 5, 10, 15]
    (series_uid,) = {results[name].SeriesInstanceUID for name in "cadb"}
    assert results["x.dcm"].SeriesInstanceUID == results["y.dcm"].SeriesInstanceUID
    assert series_uid not in (SERIES_UID, results["x.dcm"].SeriesInstanceUID)
    assert len({result.SOPInstanceUID for result in results.values()}) == 6


def test_only_a_complete_series_is_skipped(tmp_path, capsys):
    arguments = ["denoise", write_series(tmp_path / "in"), "-o", tmp_path / "out", "--noise", "gaussian:0", "--report"]
    run_command(*arguments)
    run_command(*arguments, "--skip-existing")
    assert "skipped 1" in capsys.readouterr().out
    (tmp_path / "out/d").unlink()
    run_command(*arguments, "--skip-existing")
    assert len({pydicom.dcmread(tmp_path / "out" / name).SeriesInstanceUID for name in "abcd"}) == 1


def test_truncated_slice_fails_its_series(tmp_path, capsys):
    path = write_series(tmp_path / "in") / "d"
    path.write_bytes(path.read_bytes()[:-100])
    assert main(["denoise", str(path.parent), "-o", str(tmp_path / "out")]) == 1
    assert "because of d: damaged" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
