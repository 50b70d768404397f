"""Reuse of the default symbol method's fitted models across the planes of a stack and the files of a command."""

import numpy as np
import pytest
import skimage

from condenoise import Channel, Symmetric, denoise
from condenoise.cli import main
from condenoise.pretrained.adapted_cude import MAX_EXAMPLE_COUNT, SymbolDataset
from condenoise.pretrained.symbols import MAX_CACHED_MODELS, count_adjacent_pairs, sample_stack

NOISE = Symmetric(0.2, 4)
CAMERA = skimage.data.camera() // 64
CLEAN = np.stack([CAMERA[100 + 9 * index :, 180 + 9 * index :][:96, :96] for index in range(4)])
NOISY = NOISE.corrupt(CLEAN)
PERIODIC = np.tile(np.random.default_rng(0).integers(0, 4, (4, 6), np.uint8), (24, 16))


@pytest.fixture
def fitted_models(monkeypatch):
    """The results of all full fits so far."""
    models, fit_model = [], SymbolDataset.fit_model

    def record_fit(dataset):
        models.append(fit_model(dataset))
        return models[-1]

    monkeypatch.setattr(SymbolDataset, "fit_model", record_fit)
    return models


@pytest.fixture(scope="module")
def separate_estimates():
    return np.stack([denoise(plane, NOISE) for plane in NOISY])


def compute_error_rate(estimate, clean=CLEAN):
    return np.mean(estimate != clean)


def test_stack_is_fitted_once_and_matches_per_plane_quality(separate_estimates, fitted_models, tmp_path):
    np.save(tmp_path / "stack.npy", NOISY.reshape(2, 2, 96, 96))
    estimate = denoise(np.load(tmp_path / "stack.npy", mmap_mode="r"), NOISE).reshape(CLEAN.shape)
    assert len(fitted_models) == 1
    assert compute_error_rate(estimate) < 1.02 * compute_error_rate(separate_estimates)


def test_unrelated_plane_in_a_stack_is_not_degraded():
    noisy_plane = NOISE.corrupt(PERIODIC)
    estimate = denoise(np.stack([*NOISY, noisy_plane]), NOISE)[-1]
    expected_error_rate = compute_error_rate(denoise(noisy_plane, NOISE), PERIODIC)
    assert compute_error_rate(estimate, PERIODIC) < expected_error_rate + 0.002


def test_directory_is_fitted_once_and_is_deterministic(separate_estimates, fitted_models, tmp_path):
    (tmp_path / "in").mkdir()
    for index, plane in enumerate(NOISY):
        np.save(tmp_path / f"in/{index}.npy", plane)

    def run_command(output_directory):
        assert main(["denoise", str(tmp_path / "in"), "-o", str(output_directory), "--noise", "symmetric:0.2,4"]) == 0
        return np.stack([np.load(path) for path in sorted(output_directory.iterdir())])

    estimates = run_command(tmp_path / "first")
    assert len(fitted_models) == 1
    assert compute_error_rate(estimates) < 1.02 * compute_error_rate(separate_estimates)
    np.testing.assert_array_equal(estimates[0], separate_estimates[0])
    np.testing.assert_array_equal(run_command(tmp_path / "second"), estimates)


def test_unrelated_image_is_refitted_and_keeps_the_earlier_model(fitted_models):
    model_cache, noisy_image = {}, NOISE.corrupt(PERIODIC)
    estimates = [denoise(image, NOISE, model_cache=model_cache) for image in (NOISY[0], noisy_image, NOISY[1])]
    assert len(fitted_models) == 2
    np.testing.assert_array_equal(estimates[1], denoise(noisy_image, NOISE))


def test_model_is_reused_at_another_noise_rate(fitted_models):
    model_cache, noise = {}, Symmetric(0.15, 4)
    noisy_image = noise.corrupt(CLEAN[1], seed=1)
    denoise(NOISY[0], NOISE, model_cache=model_cache)
    estimate = denoise(noisy_image, noise, model_cache=model_cache)
    assert len(fitted_models) == 1
    assert compute_error_rate(estimate, CLEAN[1]) < 1.1 * compute_error_rate(denoise(noisy_image, noise), CLEAN[1])


def test_cache_separates_alphabets_contexts_and_channel_shapes():
    model_cache, image = {}, NOISY[0, :16, :16]
    for noisy, noise, options in [
        (image, NOISE, {}),
        (image, NOISE, {"k": 1}),
        (image, Symmetric(0.2, 5), {}),
        (image * 2, Symmetric(0.2, (0, 2, 4, 6)), {}),
        (image, Channel([[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1]]), {}),
        (image.ravel(), NOISE, {}),
    ]:
        estimate = denoise(noisy, noise, model_cache=model_cache, **options)
        np.testing.assert_array_equal(estimate, denoise(noisy, noise, **options))
    assert len(model_cache) == 6


def test_color_channels_are_fitted_separately():
    image = NOISY[:2, :32, :32]
    np.testing.assert_array_equal(denoise(image, NOISE, channel_axis=0), [denoise(channel, NOISE) for channel in image])


def test_cache_size_is_bounded(monkeypatch):
    monkeypatch.setattr(SymbolDataset, "fine_tune_model", lambda *_: None)
    model_cache = {}
    denoise(NOISE.corrupt(np.zeros((MAX_CACHED_MODELS + 2, 8, 8), int)), NOISE, model_cache=model_cache)
    assert [len(models) for models in model_cache.values()] == [MAX_CACHED_MODELS]


@pytest.mark.parametrize("shape", [(1000, 4096, 4096), (2, 900, 900), (50, 3, 10**6), (50, 10**6, 3), (10**5, 8, 8)])
def test_stack_sample_is_bounded_and_spans_the_stack(shape):
    sample = sample_stack(np.broadcast_to(np.arange(shape[0])[:, None, None], shape), seed=0)
    assert MAX_EXAMPLE_COUNT / 2 < sample.size <= MAX_EXAMPLE_COUNT
    assert (sample[0, 0, 0], sample[-1, 0, 0]) == (0, shape[0] - 1)


def test_neighbor_counts_exclude_the_stack_axis():
    stack = NOISY.astype(int)
    np.testing.assert_array_equal(
        count_adjacent_pairs(stack, 4), sum(count_adjacent_pairs(plane, 4) for plane in stack)
    )
