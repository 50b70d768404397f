"""PBM, PGM and PPM."""

import numpy as np
import pytest
from PIL import Image

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.examples import round_trip
from tests.condenoise.files.helpers import add_noise_to_file, assert_same_array, make_random_array, read_single_image


@pytest.mark.parametrize("mode", ["1", "L", "I;16", "RGB"])
def test_pixels_agree_with_pillow(tmp_path, mode):
    image = Image.fromarray(make_random_array(9, 13)).convert(mode)
    image.save(tmp_path / "in.pnm")
    np.testing.assert_array_equal(read_single_image(tmp_path / "in.pnm").samples, np.asarray(image))
    with Image.open(round_trip(tmp_path / "in.pnm")) as result:
        np.testing.assert_array_equal(np.asarray(result), np.asarray(image))


def test_maximum_value_and_comments_are_preserved(tmp_path):
    samples = make_random_array(4, 5, 3, maximum=1000, dtype=">u2")
    (tmp_path / "in.ppm").write_bytes(b"P6\n# scanner 7\n5 4\n1000\n" + samples.tobytes())
    assert round_trip(tmp_path / "in.ppm").read_bytes() == (tmp_path / "in.ppm").read_bytes()
    output, _ = add_noise_to_file(tmp_path / "in.ppm")
    assert output.read_bytes().startswith(b"P6\n# scanner 7\n# condenoise: added")


def test_new_pixels_do_not_exceed_the_maximum_value(tmp_path):
    (tmp_path / "in.pgm").write_bytes(b"P5 8 8 100\n" + 64 * bytes([100]))
    assert read_single_image(add_noise_to_file(tmp_path / "in.pgm")[0]).samples.max() == 100


@pytest.mark.parametrize(
    ("data", "expected"),
    [(b"P1 2 2\n10\n0 1", np.array([[0, 1], [1, 0]], bool)), (b"P2 2 1 300\n7 # a\n299\n", np.array([[7, 299]], "u2"))],
)
def test_plain_text_is_read(tmp_path, data, expected):
    (tmp_path / "in.pnm").write_bytes(data)
    assert_same_array(read_single_image(tmp_path / "in.pnm").samples, expected)
    assert files.write(tmp_path / "out.pnm", files.read(tmp_path / "in.pnm")) == ["the plain-text encoding"]


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"P2 2 1 255\n7 25", "truncated"),
        (b"P2 2 1 9\n7 25\n", "exceeds"),
        (b"P5 0 1 255\n", "shape"),
        (2 * b"P5 1 1 255\na", "after its first image"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, data, expected_message):
    (tmp_path / "in.pnm").write_bytes(data)
    with pytest.raises(FileError, match=expected_message):
        files.read(tmp_path / "in.pnm")
