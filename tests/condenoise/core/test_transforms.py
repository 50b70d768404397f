import numpy as np

from condenoise.core.transforms import get_dihedral_transforms


def test_dihedral_transforms_are_distinct_and_invertible():
    image = np.arange(6).reshape(2, 3)
    assert len({tuple(transform(image).ravel()) for transform, _ in get_dihedral_transforms()}) == 8
    for transform, inverse in get_dihedral_transforms():
        np.testing.assert_array_equal(inverse(transform(image)), image)
