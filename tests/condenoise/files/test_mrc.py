"""MRC, checked by mrcfile."""

import mrcfile
import numpy as np
import pytest

from tests.condenoise.files.examples import round_trip
from tests.condenoise.files.helpers import add_noise_to_file, assert_same_array, make_random_array, read_single_image

pytestmark = pytest.mark.filterwarnings("ignore:Setting the dtype:DeprecationWarning")  # within mrcfile

VOLUME = make_random_array(5, 8, 9, maximum=120)


def write_map(path, volume, label_count=1):
    with mrcfile.new(path, volume) as mrc:
        mrc.voxel_size = (1.1, 1.2, 1.3)
        mrc.header.origin = (4, 5, 6)
        mrc.set_extended_header(np.frombuffer(b"X, Y, Z".ljust(80), "V1"))
        mrc.header.exttyp = b"CCP4"
        for _ in range(label_count - 1):
            mrc.add_label("an earlier step")
    return path


@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "f2", "f4", ">f4"])
def test_voxels_and_headers_round_trip(tmp_path, dtype):
    source = write_map(tmp_path / "in.mrc", VOLUME.astype(dtype))
    assert_same_array(read_single_image(source).samples, VOLUME.astype(dtype.removeprefix(">")))
    assert round_trip(source).read_bytes() == source.read_bytes()


def test_statistics_and_labels_follow_the_new_voxels(tmp_path):
    output, _ = add_noise_to_file(write_map(tmp_path / "in.mrc", VOLUME.astype("i2")), as_float=True)
    assert mrcfile.validate(output)
    with mrcfile.open(output) as mrc:
        assert mrc.data.dtype == np.float32
        assert mrc.get_labels()[1].startswith("condenoise: added")


def test_record_is_named_as_omitted_if_all_labels_are_in_use(tmp_path):
    _, (omitted_name,) = add_noise_to_file(write_map(tmp_path / "in.mrc", VOLUME.astype("f4"), label_count=10))
    assert "record of the processing" in omitted_name


def test_mode_0_is_unsigned_if_the_maximum_says_so(tmp_path):
    with mrcfile.new(tmp_path / "in.mrc", (2 * VOLUME).view("i1")) as mrc:
        mrc.header.dmax = 240
    assert_same_array(read_single_image(round_trip(tmp_path / "in.mrc")).samples, 2 * VOLUME)
