import io
import subprocess
import sys
import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
import skimage
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from condenoise import Correlated, Gaussian, Mixed, PoissonGaussian, SaltPepper, Symmetric, denoise, estimate_noise
from study import markov
from study.images import load_image

CAMERA = load_image("camera")[:320, 96:416]
CROP = CAMERA[:256, 32:288]
NO_NOISE = Gaussian(0)


def create_rng():
    return np.random.default_rng(7)


def create_impulses(rate):
    return SaltPepper(rate, (0, 255))


def stamp_text(background, size, pitch, ink=0):
    image, letters = Image.fromarray(background.copy()), create_rng()
    for top in range(0, image.height, pitch):
        line = "".join(letters.choice(list("abcdefgh ijklmnop qrstuvw"), 120))
        ImageDraw.Draw(image).text((2, top), line, fill=ink, font=ImageFont.load_default(size))
    return np.array(image)


def draw_labels(count):
    rows, columns = ndimage.distance_transform_edt(create_rng().random((200, 200)) > 0.002, return_indices=True)[1]
    return (7 * rows + columns) % count


def replace_pixels(image, index, values):
    result = image.copy()
    result[index] = values
    return result


PAGE = stamp_text(np.full((256, 256), 255, np.uint8), 12, 14)
BAYER = np.tile([[8, 136, 40, 168], [200, 72, 232, 104], [56, 184, 24, 152], [248, 120, 216, 88]], (64, 64)) < CROP
SYMBOLS = {
    "silhouette": skimage.data.horse(),
    "text": PAGE > 128,
    "four grays": CROP // 64,
    "labels": draw_labels(5),
    "many labels": draw_labels(30),
    "ordered dither": BAYER,
    "markov chain": markov.sample_chain(2**15, 0.1, seed=1),
    "runs of letters": create_rng().integers(4, size=1000).repeat(20),
}


@pytest.mark.parametrize(
    ("name", "sigma"), [("grass", 8), ("gravel", 8), ("brick", 8), ("page", 8), ("page", 50), ("camera", 100)]
)
def test_sigma_is_estimated_through_texture_and_clipping(name, sigma):
    estimated = estimate_noise(Gaussian(sigma).corrupt(load_image(name)))
    assert type(estimated) is Gaussian
    assert estimated.sigma == pytest.approx(sigma, rel=0.1)


@pytest.mark.parametrize(
    "clean",
    [np.full((64, 64), 5, np.uint8), PAGE, skimage.data.checkerboard(), np.linspace(0, 999, 4000), np.zeros((900, 3))],
    ids=["nearly black", "text", "black and white", "sequence", "narrow"],
)
def test_sigma_is_estimated_in_synthetic_images_and_sequences(clean):
    estimated = estimate_noise(Gaussian(25).corrupt(clean))
    assert type(estimated) is Gaussian
    assert estimated.sigma == pytest.approx(25, rel=0.2 if clean is PAGE else 0.1)  # dense print leaves no flat patch


@pytest.mark.parametrize(
    ("noise", "clean"),
    [
        (PoissonGaussian(2, 5), CAMERA),
        (PoissonGaussian(8, 0), CAMERA),
        (PoissonGaussian(10, 2), CAMERA / 5),
        (PoissonGaussian(2, 3, offset=100), CAMERA + 100.0),
        (PoissonGaussian(2, 3, offset=-500), CAMERA - 500.0),
        (PoissonGaussian(1, 0), CAMERA * 4.0),
        (PoissonGaussian(1, 0), np.tile(np.repeat([5, 200], 32), (64, 1))),
    ],
)
def test_the_variance_follows_the_brightness(noise, clean):
    estimated = estimate_noise(noise.corrupt(clean))
    assert type(estimated) is PoissonGaussian
    values = np.quantile(clean, [0.2, 0.9])
    np.testing.assert_allclose(estimated.variance(values), noise.variance(values), rtol=0.2)


def test_plainly_white_noise_needs_no_network(monkeypatch):
    monkeypatch.setattr("condenoise.estimation.identify.estimate_camera_noise", lambda _: pytest.fail("it was called"))
    assert estimate_noise(Gaussian(25).corrupt(CAMERA)).sigma == pytest.approx(25, rel=0.05)


def draw_crowded_star_field():
    rng = create_rng()
    return 3 + ndimage.gaussian_filter(10 * rng.pareto(1.5, (320, 320)) * (rng.random((320, 320)) < 0.12), 0.9)


@pytest.mark.parametrize("sigma", [0, 0.1, 0.3])
def test_noise_is_measured_between_crowded_stars(sigma):
    assert estimate_noise(Gaussian(sigma).corrupt(draw_crowded_star_field())).sigma == pytest.approx(sigma, rel=0.3)


@pytest.mark.parametrize("peak", [0.3, 3, 30])
def test_photon_counts_are_recognized_exactly(peak):
    assert estimate_noise(create_rng().poisson(CROP / 255 * peak)) == PoissonGaussian(1, 0)


@pytest.mark.parametrize(
    ("clean", "maximum", "rate"),
    [
        (CAMERA, 255, 0.01),
        (load_image("gravel")[:300, :300], 255, 0.3),
        (CROP, 255, 0.9),
        (CROP.astype(np.uint16) * 16, 4095, 0.05),
        (CROP.astype(np.uint16) + 100, 65535, 0.05),
        (CROP / np.float32(255), 1, 0.5),
        ((CROP * 2.0 - 100).clip(0, 255), 255, 0.1),
        (PAGE, 255, 0.1),
        (CROP // 64, 3, 0.3),
        (np.full((64, 64), 128), 255, 0.75),
    ],
)
def test_salt_and_pepper_is_detected_with_its_levels(clean, maximum, rate):
    estimated = estimate_noise(SaltPepper(rate, (0, maximum)).corrupt(clean))
    assert type(estimated) is SaltPepper
    assert estimated.levels == (0, maximum)
    assert estimated.rate == pytest.approx(rate, rel=0.25 if clean is PAGE else 0.15)


@pytest.mark.parametrize(("sigma", "rate"), [(10, 0.05), (30, 0.4)])
def test_additive_noise_is_detected_beneath_impulses(sigma, rate):
    estimated = estimate_noise(Mixed(Gaussian(sigma), create_impulses(rate)).corrupt(CAMERA))
    assert (estimated.grain.sigma, estimated.impulses.rate) == pytest.approx((sigma, rate), rel=0.1)


@pytest.mark.parametrize(("name", "rate"), [*((name, 0.1) for name in SYMBOLS), ("silhouette", 0.01), ("labels", 0.3)])
def test_the_rate_of_flips_is_estimated(name, rate):
    estimated = estimate_noise(Symmetric(rate).corrupt(SYMBOLS[name]))
    assert type(estimated) is Symmetric
    assert estimated.rate == pytest.approx(rate, rel=0.5 if name == "ordered dither" else 0.25)  # a dither errs high


def test_the_order_of_labels_does_not_matter():
    noisy = Symmetric(0.1).corrupt(draw_labels(12))
    estimated = estimate_noise(noisy)
    assert estimated.rate > 0.08
    assert estimate_noise(create_rng().permutation(12)[noisy] * 10).rate == pytest.approx(estimated.rate)


@pytest.mark.parametrize(
    ("noise", "clean"),
    [
        (Correlated(10, rows=5), CAMERA),
        (Correlated(5, columns=3), load_image("brick")),
        (Correlated(10, rows=10), np.full((64, 64), 100.0)),
        (Correlated(10, blur=0.6), CAMERA),
        (Correlated(15, blur=1.5), load_image("clock")),
        (Correlated(8, 4, 4, blur=1), CAMERA),
    ],
)
def test_stripes_and_blur_are_detected(noise, clean):
    estimated = estimate_noise(noise.corrupt(clean))
    assert type(estimated) is Correlated
    assert astuple(estimated) == pytest.approx(astuple(noise), rel=0.25)


def test_texture_under_blurred_noise_is_not_made_worse():
    clean = load_image("gravel")
    noisy = Correlated(12, blur=1).corrupt(clean)
    assert np.std(denoise(noisy) - np.float64(clean)) < np.std(noisy - np.float64(clean))


def test_blurred_noise_is_detected_after_compression():
    file = io.BytesIO()
    Image.fromarray(Correlated(8, blur=0.8).corrupt(CAMERA)).save(file, "JPEG", quality=90)
    assert estimate_noise(np.array(Image.open(file))).blur == pytest.approx(0.8, rel=0.2)


@pytest.mark.parametrize(
    "scene",
    [
        PAGE,
        np.repeat([40, 200, 90], 80)[:, None] * np.ones(240),
        100 + 30 * np.sin(np.arange(240) * 1.9)[:, None] * np.ones(240),
        100 + 60 * ndimage.gaussian_filter1d(create_rng().standard_normal(240), 1.5)[:, None] * np.ones(240),
    ],
    ids=["text", "horizons", "grating", "strata"],
)
def test_lines_in_the_scene_are_not_stripes(scene):
    assert type(estimate_noise(Gaussian(5).corrupt(scene))) is Gaussian


@pytest.mark.parametrize("name", ["grass", "gravel", "brick", "cell", "page", "text"])
def test_a_clean_photograph_has_almost_no_noise(name):
    estimated = estimate_noise(load_image(name))
    assert type(estimated) is Gaussian
    assert estimated.sigma < 2


def test_black_shadows_and_white_highlights_are_not_impulses():
    estimated = estimate_noise((CAMERA * 1.6 - 40).clip(0, 255).astype(np.uint8))
    assert type(estimated) is Gaussian
    assert estimated.sigma < 2


def test_additive_noise_on_few_levels_is_not_flips():
    estimated = estimate_noise(Gaussian(3).corrupt(CROP // 8).clip(0, 31))
    assert type(estimated) is Gaussian
    assert estimated.sigma == pytest.approx(3, rel=0.1)


def test_a_night_sky_that_is_clipped_at_black_has_no_impulses():
    assert not isinstance(estimate_noise(skimage.data.hubble_deep_field()[..., 0]), SaltPepper | Mixed)


CLEAN = SYMBOLS | {
    "error diffusion": np.array(Image.fromarray(CAMERA).convert("1")),
    "random letters": create_rng().integers(4, size=20000),
    "smooth text": PAGE,
    "phantom": skimage.data.shepp_logan_phantom(),
    "ramp": np.add.outer(np.arange(99.0), np.arange(99.0)),
    "bars": np.tile(create_rng().integers(255, size=200), (200, 1)),
    "hot pixels": replace_pixels(CAMERA.astype(np.uint16), tuple(create_rng().integers(320, size=(2, 50))), 4095),
    "constant": np.zeros((10, 10)),
    **{f"{shape}": create_rng().random(shape) for shape in [(1, 1), (1, 50), (3, 3), (70, 1, 5)]},
}


@pytest.mark.parametrize("name", CLEAN)
def test_no_noise_is_detected_where_there_is_none(name):
    assert estimate_noise(CLEAN[name]) == NO_NOISE


NOISY = Gaussian(15).corrupt(CAMERA)
CONFOUNDERS = {
    "padding": np.pad(NOISY[100:228, 100:228], 130, constant_values=77),
    "mask": NOISY * (np.hypot(*np.indices(NOISY.shape) - 160) < 100),
    "saturation": Gaussian(15).corrupt(CAMERA * 1.5).clip(0, 255),
    "text": stamp_text(NOISY, 14, 40, ink=255),
    "hot pixels": replace_pixels(NOISY.astype(np.uint16), tuple(create_rng().integers(320, size=(2, 50))), 60000),
    "clean half": replace_pixels(NOISY, np.s_[:160], CAMERA[:160]),
    "gray scale": replace_pixels(NOISY, np.s_[:100], np.arange(320) * 3 // 4),
}


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_noise_free_content_does_not_bias_sigma(name):
    estimated = estimate_noise(CONFOUNDERS[name])
    assert type(estimated) is Gaussian
    assert estimated.sigma == pytest.approx(15, rel=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(257, -1e6), (1e-20, 0)])
def test_the_estimate_follows_the_units(scale, shift):
    gaussian, photons = Gaussian(20).corrupt(CROP), PoissonGaussian(2, 4).corrupt(CROP)
    sigma, model = estimate_noise(gaussian).sigma, estimate_noise(photons)
    assert estimate_noise(gaussian * float(scale) + shift).sigma / scale == pytest.approx(sigma, rel=1e-3)
    transformed = estimate_noise(photons * float(scale) + shift)
    assert transformed.variance(150 * scale + shift) / scale**2 == pytest.approx(model.variance(150), rel=1e-3)


def test_each_channel_gets_its_own_model_and_a_stack_gets_one():
    color = np.stack([Gaussian(20).corrupt(CROP), create_impulses(0.2).corrupt(CROP), CROP], axis=-1)
    assert [type(model) for model in estimate_noise(color, channel_axis=-1)] == [Gaussian, SaltPepper, Gaussian]
    with pytest.raises(ValueError, match="channel_axis"):
        estimate_noise(color)
    stack = Correlated(10, rows=6).corrupt(CROP.reshape(2, 2, 64, 256))
    assert astuple(estimate_noise(stack)) == pytest.approx((10, 6, 0, 0), rel=0.2)


def test_memory_layout_does_not_matter_and_the_input_is_untouched():
    noisy = Gaussian(20).corrupt(CROP.astype(np.uint16))
    big_endian = np.asfortranarray(noisy.astype(">u2"))
    big_endian.flags.writeable = False
    assert estimate_noise(big_endian) == estimate_noise(noisy) != NO_NOISE


def test_memory_does_not_grow_with_the_image():
    plane = Correlated(12, columns=6).corrupt(np.tile(CAMERA, (4, 4))[:1024, :1024]).astype(np.float32)
    tracemalloc.start()
    estimated = estimate_noise(np.broadcast_to(plane, (200, *plane.shape)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert astuple(estimated) == pytest.approx((12, 0, 6, 0), rel=0.15)
    assert peak < 100e6  # the stack has 200 million pixels


def test_scipy_and_onnx_runtime_are_loaded_only_by_the_call_and_tensorflow_never():
    code = (
        "import sys, condenoise; slow = {'scipy.ndimage', 'onnxruntime'}; assert not slow & set(sys.modules);"
        "condenoise.estimate_noise([1, 2]); assert slow < set(sys.modules) and 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.needs_images
@pytest.mark.parametrize("name", ["train400/test_149", "train400/test_341", "train400/test_349"])
def test_ground_covered_in_fine_texture_is_not_camera_noise(name):
    assert type(estimate_noise(load_image(name))) is Gaussian


def test_a_smooth_random_field_is_the_image_and_not_noise():
    density = ndimage.gaussian_filter(create_rng().standard_normal((12, 80, 80)), 1.3)
    assert np.std(denoise(density) - density) < 0.05 * density.std()


@pytest.mark.parametrize(("gain", "dark_fraction"), [(3, 0.5), (18, 0.5), (4, 0.8)])
def test_photon_noise_is_found_on_a_dark_background_with_a_black_level(gain, dark_fraction):
    field = ndimage.gaussian_filter(create_rng().standard_normal((256, 256)), 4)
    signal = (field - np.quantile(field, dark_fraction)).clip(0) * 25 / field.std()
    noisy = PoissonGaussian(gain, 0.4, offset=4).corrupt(signal + 4 + 0.05 * gain).round().clip(0, 255)
    assert estimate_noise(noisy).variance(30) == pytest.approx(26 * gain, rel=0.3)
