"""NIfTI, checked by nibabel."""

import nibabel
import numpy as np
import pytest

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.examples import round_trip
from tests.condenoise.files.helpers import add_noise_to_file, assert_same_array, make_random_array, read_single_image

VOLUMES = make_random_array(9, 8, 3, 2, maximum=9999, dtype="i2")
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])


def write_scaled(path, image_class=nibabel.Nifti1Image, byte_order="<"):
    image = image_class(VOLUMES, AFFINE, image_class.header_class(endianness=byte_order), dtype="i2")
    image.header.set_slope_inter(0.5, -100)
    image.header["descrip"] = "phantom"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("afni", b"<attributes/>"))
    image.to_filename(path)
    return path


@pytest.mark.parametrize("image_class", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("name", "byte_order"), [("in.nii", ">"), ("in.nii.gz", "<")])
def test_voxels_header_and_extensions_round_trip(tmp_path, image_class, name, byte_order):
    source = write_scaled(tmp_path / name, image_class, byte_order)
    assert_same_array(read_single_image(source).samples, VOLUMES.T)
    result = nibabel.load(round_trip(source))
    assert result.header.binaryblock == nibabel.load(source).header.binaryblock
    assert_same_array(result.get_fdata(), VOLUMES * 0.5 - 100)
    assert result.header.extensions == nibabel.load(source).header.extensions


def test_processing_is_recorded_in_a_comment_extension(tmp_path):
    output, _ = add_noise_to_file(write_scaled(tmp_path / "in.nii"))
    result = nibabel.load(output)
    assert 0 < np.abs(result.get_fdata() - (VOLUMES * 0.5 - 100)).max() < 5
    original_extension, comment = result.header.extensions
    assert original_extension.content == b"<attributes/>"
    assert comment.content.startswith(b"condenoise: added")


def test_float_output_has_the_physical_values(tmp_path):
    result = nibabel.load(round_trip(write_scaled(tmp_path / "in.nii"), "--float"))
    assert result.get_data_dtype() == np.float32
    assert_same_array(result.get_fdata(), VOLUMES * 0.5 - 100)
    assert_same_array(result.affine, AFFINE)


def test_color_round_trips(tmp_path):
    colors = make_random_array(9, 8, 2, 3)
    voxels = colors.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.Nifti1Image(voxels, AFFINE).to_filename(tmp_path / "in.nii")
    assert_same_array(read_single_image(tmp_path / "in.nii").pixels, colors.transpose(2, 1, 0, 3))
    assert_same_array(np.asarray(nibabel.load(round_trip(tmp_path / "in.nii")).dataobj), voxels)


def test_complex_voxels_are_rejected(tmp_path):
    nibabel.Nifti1Image(VOLUMES.astype("c8"), AFFINE).to_filename(tmp_path / "in.nii")
    with pytest.raises(FileError, match=r"complex64 .* not an image"):
        files.read(tmp_path / "in.nii")
