import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condenoise.core.contexts import Contexts, make_causal_offsets, make_window_offsets


def test_window_offsets_exclude_the_center():
    assert make_window_offsets(2, 1).ravel().tolist() == [-2, -1, 1, 2]
    assert len(make_window_offsets(15, 2)) == 31**2 - 1


def test_causal_offsets_precede_the_center_in_raster_order():
    assert make_causal_offsets(3).tolist() == [[-1, -1], [-1, 0], [-1, 1], [0, -1]]
    assert len(make_causal_offsets(9)) == 40


def test_even_causal_width_is_rejected():
    with pytest.raises(ValueError, match="odd"):
        make_causal_offsets(4)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(1, 3))
def test_gathered_contexts_equal_the_neighbors(shape, k):
    array = np.arange(np.prod(shape)).reshape(shape)
    offsets = make_window_offsets(k, min(len(shape), 2))
    contexts = Contexts(array.shape, offsets)
    flat = contexts.pad(array, fill_value=-1)
    for center_index, index in zip(contexts.center_indices, np.ndindex(array.shape), strict=True):
        neighbors = np.add(index, np.pad(offsets, [(0, 0), (array.ndim - offsets.shape[1], 0)]))
        expected = [array[*neighbor] if ((neighbor >= 0) & (neighbor < shape)).all() else -1 for neighbor in neighbors]
        assert flat[center_index] == array[index]
        assert flat[center_index + contexts.flat_offsets].tolist() == expected
