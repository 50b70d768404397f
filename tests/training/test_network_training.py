"""The training of the shipped networks: its data, its optimizer, its loop and its export."""

import hashlib
import io
import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import skimage
from PIL import Image

from condenoise.core.backend import ops
from condenoise.pretrained import runtime
from training import colors, continuous, degradations, filters, gray, muon, procedural, scenes, symbols
from training.camera import add_camera_noise
from training.export import export_network, import_weights
from training.jpeg import compress_jpeg
from training.loop import load_checkpoint, train
from training.network import UNet
from training.photographs import REGISTRY_PATH, fetch_photographs
from training.sampling import Sampler
from training.tiles import build_tiles

SMALL_ARCHITECTURE = replace(continuous.ARCHITECTURE, widths=(8, 16), block_counts=((1, 1), (1, 0)))
ASTRONAUT = skimage.data.astronaut()[40 : 40 + filters.SIZE, 130 : 130 + filters.SIZE]


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photographs")
    for name in ("astronaut", "coffee"):
        Image.fromarray(getattr(skimage.data, name)()).save(directory / f"{name}.png")
    return build_tiles(sorted(directory.iterdir()), 12, job_count=1)


def create_sampler(batch_size):
    return Sampler(ops.convert_to_tensor(0, "int32"), batch_size)


def assert_onnx_runtime_agrees(network, directory, monkeypatch):
    export_network(network, directory / "trained.onnx")
    monkeypatch.setattr(runtime, "WEIGHTS_DIRECTORY", directory)
    for mode, (input_count, _) in network.architecture.modes.items():
        features = np.random.default_rng(0).standard_normal((1, 32, 48, input_count), np.float32)
        expected = np.moveaxis(network({mode: features})[mode][0], -1, 0)
        actual = runtime.run_network("trained", np.moveaxis(features[0], -1, 0))
        np.testing.assert_allclose(actual, expected, atol=3e-3 * np.abs(expected).max())  # float16 weights


@pytest.mark.parametrize("generate", procedural.GENERATOR_PROBABILITIES, ids=lambda function: function.__name__)
def test_each_generator_gives_a_finite_tile_with_contrast(generate):
    tile = generate(np.random.default_rng(1), skimage.data.coffee().astype(np.float32) / 255)
    assert tile.shape == (procedural.TILE_SIZE, procedural.TILE_SIZE, 3)
    assert 0.003 < tile.clip(0, 1).std() < 0.5


@pytest.mark.parametrize("group", continuous.GROUPS, ids=lambda group: f"{group.mode}-{group.degrade.__name__}")
def test_each_group_gives_finite_examples_whose_neighbor_features_need_a_stack(group, tiles):
    (examples,) = continuous.draw_examples(group._replace(size=3), 1, ops.convert_to_tensor(tiles), ops.array(5))
    input_count, channel_count = continuous.ARCHITECTURE.modes[group.mode]
    assert examples.features.shape == (3, continuous.CROP_SIZE, continuous.CROP_SIZE, input_count)
    assert all(np.isfinite(field).all() for field in examples)
    assert np.any(examples.features[..., 5 * channel_count :]) == (group.draw_scene is scenes.draw_stack)
    assert (np.median(np.std(examples.target, axis=(1, 2, 3))) > 0) == (group.degrade is not degradations.add_no_noise)


@pytest.mark.parametrize("rate", [0.2, 3, 5.9, 6.1, 100])
def test_poisson_counts_have_the_mean_and_the_variance_of_their_rate(rate):
    counts = np.array(degradations.draw_poisson(create_sampler(4), ops.full((4, 1, 1, 200, 200), float(rate))))
    assert (counts.mean(), counts.var()) == pytest.approx((rate, rate), rel=0.04)


def test_sigma_input_matches_the_noise():
    clean = ops.full((24, 1, 1, filters.SIZE, filters.SIZE), 0.5)
    pair = degradations.add_white_noise(create_sampler(24), clean)
    input_sigmas = np.ravel(pair.sigma)
    measured_sigmas = np.std(pair.noisy, axis=(1, 2, 3, 4))
    is_compared = (input_sigmas > 0) & (input_sigmas < 0.15)  # stronger noise may be clipped
    assert 5 < is_compared.sum() < 24
    np.testing.assert_allclose(measured_sigmas[is_compared], input_sigmas[is_compared], rtol=0.03)


def test_camera_noise_is_correlated_and_more_so_in_chroma():
    pair = add_camera_noise(create_sampler(16), ops.full((16, 1, 3, filters.SIZE, filters.SIZE), 0.4))
    noise = np.einsum("ij,njhw->inhw", colors.RGB_TO_YCBCR, np.array(pair.noisy - pair.clean)[:, 0])
    luma, chroma = (np.corrcoef(part[..., 1:].ravel(), part[..., :-1].ravel())[0, 1] for part in noise[:2])
    assert 0.1 < luma < chroma < 1


def test_simulated_jpeg_agrees_with_libjpeg():
    green, buffer = ASTRONAUT[..., 1], io.BytesIO()
    Image.fromarray(green).save(buffer, "JPEG", quality=60)
    expected = np.array(Image.open(buffer), float)
    x = ops.convert_to_tensor(np.float32(green / 255)[None, None, None])
    actual = 255 * np.array(compress_jpeg(create_sampler(1), x, ops.full((1,) * 5, 60.0)))[0, 0, 0]
    assert np.std(actual - expected) < 0.3 * np.std(green - expected)


@pytest.mark.parametrize("shape", [(2, 40, 8), (1, 8, 40)])
def test_orthogonalization_approximates_the_polar_factor(shape):
    matrices = np.random.default_rng(0).standard_normal(shape, np.float32) * np.geomspace(1, 0.1, shape[2], dtype="f")
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    error = muon.orthogonalize(ops.convert_to_tensor(matrices), "float32") - left @ right
    assert np.linalg.norm(error, 2, axis=(1, 2)).max() < 0.35


def test_training_lowers_the_loss_resumes_and_exports_what_keras_computes(tiles, tmp_path, monkeypatch):
    groups = [group._replace(size=2) for group in continuous.GROUPS if group.degrade is degradations.add_white_noise]
    task = continuous.create_task(tiles, groups[::2], steps_per_draw=1)
    (batch,) = task.draw_batches(0)
    task = replace(task, draw_batches=lambda step: [batch] * 15, learning_rate=3)  # the warm-up divides it
    network, checkpoint_path = UNet(SMALL_ARCHITECTURE), tmp_path / "checkpoint.npz"
    initial_weights, initial_loss = network.get_weights(), np.mean(task.compute_losses(network, batch))

    (first,) = train(network, task, 1e-6, checkpoint_path)
    assert np.mean(task.compute_losses(network, batch)) < initial_loss - 0.3
    assert all(np.any(after != before) for before, after in zip(initial_weights, network.get_weights(), strict=True))

    resumed = UNet(SMALL_ARCHITECTURE)
    assert load_checkpoint(resumed, checkpoint_path) == (15, first.seconds)
    np.testing.assert_array_equal(resumed.get_weights()[0], network.get_weights()[0])
    assert not list(train(resumed, task, first.seconds, checkpoint_path))
    (second,) = train(resumed, task, first.seconds + 1e-6, checkpoint_path)
    assert second.step == 30
    assert_onnx_runtime_agrees(resumed, tmp_path, monkeypatch)


@pytest.mark.parametrize("task_module", [gray, symbols], ids=["gray", "symbols"])
def test_the_specialist_networks_train_and_export(task_module, tiles, tmp_path, monkeypatch):
    task = task_module.create_task(tiles)
    (batch,) = task.draw_batches(0)
    network = UNet(task_module.ARCHITECTURE)
    initial_loss = np.mean(task.compute_losses(network, batch))
    task = replace(task, draw_batches=lambda step: [batch] * 8, learning_rate=0.2)
    list(train(network, task, 1e-6, tmp_path / "checkpoint.npz"))
    assert np.mean(task.compute_losses(network, batch)) < initial_loss - 0.03
    assert_onnx_runtime_agrees(network, tmp_path, monkeypatch)


def test_the_cpu_task_trains_on_each_quadrant_of_each_batch(tiles, monkeypatch):
    monkeypatch.setattr(continuous, "GROUPS", continuous.GROUPS[4:5])
    batches = continuous.create_cpu_task(tiles).draw_batches(0)
    assert {examples.target.shape[1:] for (examples,) in batches} == {(80, 80, 1)}
    assert len({np.array(examples.features).tobytes() for (examples,) in batches}) == continuous.STEPS_PER_DRAW


def test_a_stateless_call_in_mixed_precision_convolves_in_bfloat16(monkeypatch):
    network, operand_dtypes, convolve = UNet(SMALL_ARCHITECTURE, "mixed_bfloat16"), set(), ops.conv

    def record_dtypes(x, kernel, *arguments):
        operand_dtypes.update([x.dtype.name, kernel.dtype.name])
        return convolve(x, kernel, *arguments)

    monkeypatch.setattr(ops, "conv", record_dtypes)
    outputs, _ = network.stateless_call(network.get_weights(), [], {"gray": ops.ones((1, 16, 16, 9))})
    assert (operand_dtypes, outputs["gray"].dtype.name) == ({"bfloat16"}, "float32")


@pytest.mark.parametrize(
    ("name", "architecture"),
    [("continuous", continuous.ARCHITECTURE), ("gray", gray.ARCHITECTURE), ("symbols", symbols.ARCHITECTURE)],
)
def test_the_shipped_weights_load_into_keras_which_then_agrees_with_onnx_runtime(name, architecture):
    network = UNet(architecture)
    import_weights(network, runtime.get_weights_path(name))
    for mode, (input_count, _) in architecture.modes.items():
        features = np.random.default_rng(0).standard_normal((1, 32, 48, input_count), np.float32)
        expected = runtime.run_network(name, np.moveaxis(features[0], -1, 0))
        actual = np.moveaxis(network({mode: features})[mode][0], -1, 0)
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())
    with pytest.raises(ValueError, match="kernels"):
        import_weights(UNet(SMALL_ARCHITECTURE), runtime.get_weights_path(name))


def test_a_step_on_jax_equals_the_step_on_tensorflow(tiles, tmp_path):
    """The backends draw different random numbers, so JAX's batch serves both."""
    script = f"""
import pathlib, pickle, numpy as np
from training import colors, continuous, loop, network
task = continuous.create_task(np.load("tiles.npy"), [continuous.GROUPS[0]._replace(size=1)], steps_per_draw=1)
pathlib.Path("batch.pickle").write_bytes(pickle.dumps(list(map(np.array, task.draw_batches(0)[0][0]))))
list(loop.train(network.UNet(network.{SMALL_ARCHITECTURE!r}), task, 1e-6, pathlib.Path("jax.npz")))
"""
    np.save(tmp_path / "tiles.npy", tiles)
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    batch = (continuous.Examples(*np.load(tmp_path / "batch.pickle", allow_pickle=True)),)
    task = replace(continuous.create_task(tiles, continuous.GROUPS[:1]), draw_batches=lambda step: [batch])
    initial, on_jax, on_tensorflow = (UNet(SMALL_ARCHITECTURE) for _ in range(3))
    load_checkpoint(on_jax, tmp_path / "jax.npz")
    list(train(on_tensorflow, task, 1e-6, tmp_path / "tensorflow.npz"))
    name = "block_1_0_first"
    updates = [np.ravel(network.kernels[name] - initial.kernels[name]) for network in (on_jax, on_tensorflow)]
    assert np.linalg.norm(updates[0] - updates[1]) < 0.05 * np.linalg.norm(updates[0])


def test_photographs_are_downloaded_and_their_hashes_checked(tmp_path):
    (tmp_path / "a.png").write_bytes(b"content")
    registry_path = tmp_path / "registry.tsv"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        fetch = partial(fetch_photographs, tmp_path / "cache", f"http://127.0.0.1:{server.server_port}/", registry_path)
        registry_path.write_text(f"path\tsha256\na.png\t{hashlib.sha256(b'content').hexdigest()}\n")
        assert [path.read_bytes() for path in fetch()] == [b"content"]
        registry_path.write_text(f"path\tsha256\na.png\t{'0' * 64}\n")
        with pytest.raises(ValueError, match="hash"):
            fetch()
        server.shutdown()
    assert len(REGISTRY_PATH.read_text().splitlines()) == 1 + 428
