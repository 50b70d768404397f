import pytest

from condenoise.core.adam import scale_batch_size


@pytest.mark.parametrize(
    ("example_count", "max_batch_size", "expected"),
    [
        (100, 256, (16, 0.25)),
        (20_000, 256, (64, 0.5)),
        (10**6, 256, (256, 1)),
        (10**6, 100, (100, 1)),
        (100, 8, (8, 1)),
    ],
)
def test_small_data_set_reduces_batch_size_and_learning_rate(example_count, max_batch_size, expected):
    assert scale_batch_size(example_count, max_batch_size, learning_rate=1, max_steps_per_epoch=512) == expected
