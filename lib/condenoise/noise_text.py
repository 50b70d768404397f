"""The text forms of noise models, which the command and the widget read and print."""

import re
from collections.abc import Sequence

from condenoise.noise import (
    BinaryChannel,
    CameraNoise,
    Correlated,
    Gaussian,
    Mixed,
    Noise,
    PoissonGaussian,
    Rician,
    SaltPepper,
    Specks,
    Symmetric,
)

NOISE_SYNTAX = (
    "gaussian:SIGMA, poisson-gaussian:GAIN,SIGMA[,OFFSET], rician:SIGMA, camera:SIGMA[,BLUR], "
    "correlated:SIGMA[,ROWS[,COLUMNS[,BLUR]]], salt-pepper:RATE[,LOW,HIGH], symmetric:RATE[,LEVELS], "
    "binary:DARK_RATE[,BRIGHT_RATE], dark-specks:RATE,SIZE, bright-specks:RATE,SIZE, "
    "additive noise and impulses, as in gaussian:10+salt-pepper:0.1, or a description that estimate prints"
)
NUMBER_PATTERN = r"(-?[\d.]+(?:e[-+]?\d+)?)"
# The `str` of each model, in lower case and with # for a number, and its term in NOISE_SYNTAX. An absent number is 0.
TERMS_BY_DESCRIPTION = {
    "no noise": "gaussian:0",
    "(gaussian|rician|camera) noise of sigma #": "{}:{}",
    "poisson-gaussian noise of gain # and sigma #(?:, above a black level of #)?": "poisson-gaussian:{},{},{}",
    (
        "correlated noise, not independent between pixels: (?:row stripes of sigma #, )?"
        "(?:column stripes of sigma #, )?pixel noise of sigma #(?: with a blur of # pixels)?"
    ): "correlated:{2},{0},{1},{3}",
    "salt and pepper in #% of the pixels": "salt-pepper:{}%",
    "salt and pepper in #% of the pixels, at # and #": "salt-pepper:{}%,{},{}",
    "symbol flips in #% of the pixels": "symmetric:{}%",
    "flips of #% of the bright pixels to dark(?: and #% of the dark pixels to bright)?": "binary:{}%,{}%",
    "flips of #% of the dark pixels to bright": "binary:0,{}%",
    "(dark|bright) specks up to # pixels wide on #% of the background": "{0}-specks:{2}%,{1}",
}


def parse_noise(text: str) -> Noise:
    """Return the noise model that `text` names in `NOISE_SYNTAX`, in upper or lower case.

    Examples
    --------
    >>> parse_noise("gaussian:25")
    Gaussian(sigma=25.0)
    >>> parse_noise("photo.png: Gaussian noise of sigma 25")
    Gaussian(sigma=25.0)
    """
    terms = re.split(r"\+(?=[a-z])|, and ", text.strip().lower())  # not the sign of an exponent
    match [_parse_term(_convert_description(term)) for term in terms]:
        case [Noise() as model]:
            return model
        case [Gaussian() | PoissonGaussian() as additive_noise, SaltPepper() as impulses]:
            return Mixed(additive_noise, impulses)
    raise ValueError(f"{text!r} is not one of {NOISE_SYNTAX}")


def parse_channel_noise(text: str) -> Noise | list[Noise]:
    """`parse_noise` for one model, or for one for each channel, separated by semicolons. It inverts `format_noise`."""
    parts = enumerate(text.split(";"), 1)
    models = [parse_noise(part.strip().removesuffix(f" in channel {number}")) for number, part in parts]
    return models[0] if len(models) == 1 else models


def format_noise(noise: Noise | Sequence[Noise]) -> str:
    """Describe one noise model, or one for each channel, in one line of plain words."""
    descriptions = [str(noise)] if isinstance(noise, Noise) else [str(model) for model in noise]
    if len(set(descriptions)) == 1:
        return descriptions[0]
    return "; ".join(f"{description} in channel {number}" for number, description in enumerate(descriptions, 1))


def _convert_description(text: str) -> str:
    """Return the term for a description, which may follow a file name and a colon. Other `text` is unchanged."""
    for description, term in TERMS_BY_DESCRIPTION.items():
        if match := re.fullmatch("(?:.*: )?" + description.replace("#", NUMBER_PATTERN), text):
            return term.format(*match.groups("0"))
    return text


def _parse_number(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _parse_term(term: str) -> Noise | None:
    name, _, parameter_text = term.partition(":")
    try:
        parameters = list(map(_parse_number, parameter_text.split(",")))
    except ValueError:
        return None
    match name, parameters:
        case "gaussian", [sigma]:
            return Gaussian(sigma)
        case "poisson-gaussian", [_, _] | [_, _, _]:
            return PoissonGaussian(*parameters)
        case "rician", [sigma]:
            return Rician(sigma)
        case "camera", [sigma]:
            return CameraNoise(sigma)
        case "camera", [sigma, blur]:
            return CameraNoise(sigma, blur=blur)
        case "correlated", _ if len(parameters) <= 4:
            return Correlated(*parameters)
        case "salt-pepper" | "symmetric", [rate, *levels]:
            noise_class = SaltPepper if name == "salt-pepper" else Symmetric
            is_level_count = len(levels) == 1 and levels[0].is_integer()
            return noise_class(rate, int(levels[0]) if is_level_count else levels or None)
        case "binary", [_] | [_, _]:
            return BinaryChannel(*parameters)
        case "dark-specks" | "bright-specks", [rate, size] if size.is_integer():
            return Specks(rate, int(size), is_bright=name == "bright-specks")
    return None
