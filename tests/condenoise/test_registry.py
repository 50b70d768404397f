"""The registry of methods, the selection of a default method, and progress."""

import re
from pathlib import Path

import numpy as np
import pytest
import skimage

from condenoise import CameraNoise, Channel, Gaussian, Mixed, SaltPepper, Specks, Symmetric, denoise, registry
from condenoise.api import describe_method
from condenoise.cli import main
from condenoise.pretrained.continuous_methods import CameraNoiseDenoiser, MixedNoiseDenoiser, ModeledNoiseDenoiser
from condenoise.pretrained.discrete_methods import ImpulseDenoiser, LabelVoteDenoiser, SpeckDenoiser, SymbolDenoiser

GRAY = skimage.data.camera()[100:148, 200:248]
COLOR = skimage.data.astronaut()[:48, 200:248]


@pytest.mark.parametrize(
    ("noise", "channel", "loss", "expected"),
    [
        (Gaussian(0), GRAY, None, None),
        (Gaussian(5), GRAY, None, ModeledNoiseDenoiser),
        (CameraNoise(5), GRAY, None, CameraNoiseDenoiser),
        (Specks(0.02), GRAY // 128, None, SpeckDenoiser),
        (Symmetric(0.1, 300), GRAY.astype(int), None, LabelVoteDenoiser),
        (Mixed(Gaussian(5), SaltPepper(0.1)), GRAY, None, MixedNoiseDenoiser),
        (SaltPepper(0.1), GRAY, None, ImpulseDenoiser),
        (SaltPepper(0.1), GRAY, "squared", ImpulseDenoiser),
        (SaltPepper(0.1), GRAY, "hamming", SymbolDenoiser),
        (SaltPepper(0.1), GRAY // 64, None, SymbolDenoiser),
        (SaltPepper(0.1), GRAY.ravel(), None, SymbolDenoiser),
        (Symmetric(0.1), GRAY, None, SymbolDenoiser),
        (Channel(np.eye(2)), GRAY // 128, None, SymbolDenoiser),
    ],
)
def test_select_denoiser_maps_each_noise_to_its_default_method(noise, channel, loss, expected):
    assert registry.select_denoiser(noise, channel, loss) is expected


@pytest.mark.parametrize("clean", [GRAY, GRAY // 64])
def test_description_names_the_denoiser_that_runs(clean, monkeypatch):
    descriptions = []

    def record_call(denoiser, image, context):
        descriptions.append(denoiser.description)
        return image

    for denoiser_class in (ImpulseDenoiser, SymbolDenoiser):
        monkeypatch.setattr(denoiser_class, "denoise", record_call)
    denoise(clean, SaltPepper(0.1))
    assert [describe_method(clean, SaltPepper(0.1))] == [f"auto ({text})" for text in descriptions]


def test_channels_with_different_noise_get_different_methods():
    models = [Gaussian(20), SaltPepper(0.2), Gaussian(0)]
    noisy = np.stack([noise.corrupt(GRAY) for noise in models])
    np.testing.assert_array_equal(
        denoise(noisy, models, channel_axis=0), list(map(denoise, noisy, models, strict=True))
    )


def test_the_documented_toy_method_needs_one_registry_entry(tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    namespace = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], namespace)
    monkeypatch.setitem(registry.METHODS, "chroma_median", namespace["ChromaMedianDenoiser"])
    noisy = Gaussian(20).corrupt(COLOR)
    estimate = denoise(noisy, Gaussian(20), method="chroma_median", channel_axis=-1)
    assert np.std(estimate - np.float64(COLOR)) < 0.75 * np.std(noisy - np.float64(COLOR))
    np.testing.assert_array_equal(denoise(noisy, Gaussian(20), method="chroma_median", channel_axis=-1, size=1), noisy)

    monkeypatch.chdir(tmp_path)
    skimage.io.imsave("in.png", noisy)
    assert main(["denoise", "in.png", "-o", "out.png", "--method", "chroma_median"]) == 0
    np.testing.assert_array_equal(skimage.io.imread("out.png"), estimate)


@pytest.mark.parametrize("method", ["auto", "imsm"])
def test_progress_increases_to_one_over_a_stack(method):
    noise = Gaussian(20) if method == "auto" else SaltPepper(0.2)
    fractions = []
    denoise(noise.corrupt(np.stack([GRAY] * 4)), noise, method=method, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert {0.25, 0.5, 0.75} < set(fractions)
    assert fractions[-1] == 1
