import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import skimage

from study import images

IMAGE = np.arange(256, dtype=np.uint8).reshape(16, 16)


@pytest.fixture
def served_directory(tmp_path, monkeypatch):
    """Install a registry of one image, and yield the directory from which a loopback server serves it."""
    directory = tmp_path / "served"
    image_path = directory / "classic/boat.png"
    image_path.parent.mkdir(parents=True)
    skimage.io.imsave(image_path, IMAGE)
    digest = hashlib.sha256(image_path.read_bytes()).hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/classic/boat.png"
        (tmp_path / "registry.txt").write_text(f"classic/boat.png sha256:{digest} {url}\n")
        monkeypatch.setattr(images, "REGISTRY_PATH", tmp_path / "registry.txt")
        monkeypatch.setattr(images.pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("CONDENOISE_DATA", raising=False)
        yield directory
        server.shutdown()


def test_image_is_downloaded_once(served_directory):
    np.testing.assert_array_equal(images.load_image("boat"), IMAGE)
    (served_directory / "classic/boat.png").unlink()
    np.testing.assert_array_equal(images.load_image("boat"), IMAGE)


def test_data_directory_replaces_the_download(served_directory, monkeypatch, tmp_path):
    monkeypatch.setenv("CONDENOISE_DATA", str(served_directory))
    np.testing.assert_array_equal(images.load_image("boat"), IMAGE)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("use_data_directory", [False, True])
def test_modified_or_missing_image_raises(served_directory, monkeypatch, use_data_directory):
    if use_data_directory:
        monkeypatch.setenv("CONDENOISE_DATA", str(served_directory))
    skimage.io.imsave(served_directory / "classic/boat.png", IMAGE.T)
    with pytest.raises(ValueError, match=r"boat\.png.*hash|hash.*boat\.png"):
        images.load_image("boat")
    (served_directory / "classic/boat.png").unlink()
    with pytest.raises(images.ImagesUnavailableError, match=r"boat\.png"):
        images.load_image("boat")


@pytest.mark.parametrize("source", ["bundled", pytest.param("paper", marks=pytest.mark.needs_images)])
def test_held_out_images_are_not_trained_on(source):
    training_images, held_out_images = images.load_training_split(source)
    assert held_out_images.shape == (16, 180, 180)
    assert not {image.tobytes() for image in training_images} & {image.tobytes() for image in held_out_images}


@pytest.mark.needs_images
@pytest.mark.parametrize(
    ("test_set", "pair_count", "shape"),
    [("sidd", 80, (256, 256, 3)), ("cc15", 15, (512, 512, 3)), ("fmd", 48, (512, 512))],
)
def test_real_noise_pairs_are_noisy_then_clean(test_set, pair_count, shape):
    names = images.list_pairs(test_set)
    assert len(names) == pair_count
    assert images.list_images(f"{test_set}/clean") == [f"{test_set}/clean/{name}" for name in names]
    noisy, clean = images.load_pair(test_set, names[0])
    assert noisy.shape == clean.shape == shape
    assert noisy.dtype == clean.dtype == np.uint8
    noisy_variation, clean_variation = (np.abs(np.diff(image.astype(float), axis=0)).mean() for image in (noisy, clean))
    assert noisy_variation > clean_variation


@pytest.mark.needs_images
@pytest.mark.parametrize("clip", images.CLIPS)
def test_clip_frames_are_in_temporal_order(clip):
    frames = images.load_clip(clip).astype(np.int16)
    assert frames.shape == (7, 540, 960, 3)
    differences = [np.abs(frame - frames[0]).mean() for frame in frames]
    assert (np.diff(differences) > 0).all()


@pytest.mark.parametrize("name", ["astronaut", pytest.param("kodak24/kodim01", marks=pytest.mark.needs_images)])
def test_load_original_preserves_color(name):
    image = images.load_original(name)
    assert image.shape[2:] == (3,)
    np.testing.assert_array_equal(images.convert_to_gray(image), images.load_image(name))


@pytest.mark.parametrize(
    "pixels",
    [IMAGE, IMAGE * np.uint16(257), np.dstack([IMAGE] * 3), np.dstack([IMAGE] * 3 + [IMAGE.T])],
    ids=["gray", "16 bits", "RGB", "RGBA"],
)
def test_path_is_loaded_as_gray_uint8(tmp_path, pixels):
    skimage.io.imsave(tmp_path / "own.png", pixels)
    np.testing.assert_array_equal(images.load_image(str(tmp_path / "own.png")), IMAGE, strict=True)


@pytest.mark.parametrize(
    ("loader", "arguments", "message"),
    [
        (images.list_pairs, ["set12"], "test_set must be one of .*; got 'set12'"),
        (images.load_pair, ["sidd", "0_0"], "'sidd/noisy/0_0' is not one of the test images"),
        (images.load_clip, ["snow"], "clip must be one of .*; got 'snow'"),
    ],
)
def test_unknown_names_raise_value_error(loader, arguments, message):
    with pytest.raises(ValueError, match=message):
        loader(*arguments)
