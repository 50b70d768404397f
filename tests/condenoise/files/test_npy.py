""".npy files keep their array."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.helpers import (
    assert_same_array,
    copy_file,
)


@given(
    array=arrays(st.sampled_from(["?", "u1", ">u2", "<i8", ">f4", "f8"]), array_shapes(max_dims=4)),
    is_transposed=st.booleans(),
)
def test_npy_round_trip(directory, array, is_transposed):
    array = array.T if is_transposed else array
    np.save(directory / "in.npy", array)
    assert_same_array(np.load(copy_file(directory / "in.npy")), array)


@pytest.mark.parametrize("shape", [(8, 8), (300, 300)], ids=["shorter", "longer"])
def test_file_that_is_rewritten_while_it_is_read_is_rejected(tmp_path, monkeypatch, shape):
    path = tmp_path / "in.npy"
    np.save(path, np.ones((256, 256)))

    def rewrite_and_allocate(*arguments):
        np.save(path, np.zeros(shape))
        return np.zeros(*arguments)

    monkeypatch.setattr("condenoise.files.npy.allocate_array", rewrite_and_allocate)
    with pytest.raises(FileError, match="changed while it was being read"):
        files.read(path)
