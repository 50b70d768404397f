"""The text form of noise models."""

import pytest

from condenoise import CameraNoise, Correlated, Gaussian, Mixed, PoissonGaussian, Rician, SaltPepper, Symmetric
from condenoise.noise import BinaryChannel, Specks
from condenoise.noise_text import format_noise, parse_channel_noise, parse_noise


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("gaussian:1e+3", Gaussian(1000)),
        ("Poisson-Gaussian:2,3,100", PoissonGaussian(2, 3, 100)),
        ("rician:10", Rician(10)),
        ("camera:4", CameraNoise(4)),
        ("camera:4,0.5", CameraNoise(4, blur=0.5)),
        ("correlated:4,1,2,0.5", Correlated(4, 1, 2, 0.5)),
        ("salt-pepper:0.3", SaltPepper(0.3)),
        ("salt-pepper:0.3,0,4095", SaltPepper(0.3, (0, 4095))),
        ("symmetric:0.1,4", Symmetric(0.1, 4)),
        ("binary:0.02", BinaryChannel(0.02)),
        ("binary:0.02,0.01", BinaryChannel(0.02, 0.01)),
        ("dark-specks:0.02,3", Specks(0.02, 3)),
        ("bright-specks:0.02,2", Specks(0.02, 2, is_bright=True)),
        ("gaussian:10+salt-pepper:0.1", Mixed(Gaussian(10), SaltPepper(0.1))),
    ],
)
def test_noise_is_parsed(text, model):
    assert parse_noise(text) == model


@pytest.mark.parametrize("prefix", ["", "scans/A: 1.png: image 2: "])
@pytest.mark.parametrize(
    "noise",
    [
        Gaussian(0),
        Gaussian(1.5e-7),
        Gaussian(2.5e9),
        Rician(10),
        PoissonGaussian(2, 0),
        PoissonGaussian(2, 3, -100),
        CameraNoise(4),
        Correlated(4, blur=0.5),
        Correlated(0, rows=2),
        Correlated(4, columns=3),
        Correlated(4, 1, 2, 0.5),
        SaltPepper(0.25),
        SaltPepper(0.25, (-0.12345678901234, 16777215)),
        Symmetric(0.125),
        BinaryChannel(0.02),
        BinaryChannel(0, 0.02),
        BinaryChannel(0.02, 0.01),
        Specks(0.02, 3),
        Specks(0.02, 2, is_bright=True),
        Mixed(Gaussian(10), SaltPepper(0.1, (0, 255))),
        Mixed(PoissonGaussian(2, 3, 100), SaltPepper(0.1)),
        [Gaussian(3), Gaussian(0), Mixed(Gaussian(10), SaltPepper(0.1, (0, 255))), Correlated(4, rows=1)],
    ],
    ids=format_noise,
)
def test_a_description_is_parsed(noise, prefix):
    assert parse_channel_noise(prefix + format_noise(noise)) == noise


def test_semicolons_separate_channels():
    assert parse_channel_noise("gaussian:1;rician:2") == [Gaussian(1), Rician(2)]


@pytest.mark.parametrize(
    "text", ["", "rician", "camera:1,2,3", "correlated:1,2,3,4,5", "gaussian:1;", "no noise in channel 2; no noise"]
)
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="is not one of"):
        parse_channel_noise(text)
