"""Overlapping uses of the BLAS thread limit leave the process as it was."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import threadpoolctl

from condenoise import Gaussian, denoise
from condenoise._utils.threads import get_thread_count, map_in_threads


def get_blas_limits():
    return {library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"}


def test_interleaved_maps_restore_the_blas_limit():
    with threadpoolctl.threadpool_limits(2, "blas"):
        with closing(map_in_threads(abs, range(-9, 0))) as first, closing(map_in_threads(abs, range(-9, 0))) as second:
            assert (next(first), next(second)) == (9, 9)
            assert get_thread_count() == 2
            assert 1 in get_blas_limits()
            assert list(first) == list(second) == [8, 7, 6, 5, 4, 3, 2, 1]
        assert get_blas_limits() == {2}


def test_concurrent_calls_give_the_sequential_results_and_restore_the_blas_limit():
    images = [Gaussian(20).corrupt(np.add.outer(np.arange(size), np.arange(40.0))) for size in (32, 40, 48)]
    with threadpoolctl.threadpool_limits(2, "blas"):
        expected = list(map(denoise, images))
        with ThreadPoolExecutor(len(images)) as pool:
            np.testing.assert_equal(list(pool.map(denoise, images)), expected)
        assert get_blas_limits() == {2}
