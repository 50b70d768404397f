"""The methods that `denoise` offers, by name, and the one mapping from a noise model to a default method."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from condenoise._utils.arrays import saturate_cast
from condenoise._utils.extras import require_papers_extra
from condenoise.denoiser import Denoiser, PlaneContext, Task
from condenoise.discrete.encoding import MAX_ALPHABET_SIZE
from condenoise.discrete.methods import (
    CudeDenoiser,
    DudeDenoiser,
    IdudeDenoiser,
    ImsmDenoiser,
    IteratedCudeDenoiser,
    Loss,
    NeuralDudeDenoiser,
)
from condenoise.discrete.problem import MAX_SMALL_ALPHABET_SIZE
from condenoise.ksvd import KsvdDenoiser
from condenoise.mcgsm.methods import McgsmClustersDenoiser, McgsmDenoiser
from condenoise.noise import NO_NOISE, CameraNoise, Discrete, Mixed, Noise, Rician, SaltPepper, Specks, Symmetric
from condenoise.pretrained.continuous_methods import CameraNoiseDenoiser, MixedNoiseDenoiser, ModeledNoiseDenoiser
from condenoise.pretrained.discrete_methods import (
    ImpulseDenoiser,
    LabelVoteDenoiser,
    SequenceSetDenoiser,
    SpeckDenoiser,
    SymbolDenoiser,
)
from condenoise.pretrained.rician import RicianDenoiser

NOISE_CLASSES_BY_KEYWORD = {  # the keywords by which other libraries take a noise level
    "sigma": "Gaussian",
    "sigma_psd": "Gaussian",
    "noise_level": "Gaussian",
    "std": "Gaussian",
    "rate": "SaltPepper",
    "amount": "SaltPepper",
}


@dataclass
class AutoDenoiser(Denoiser):
    """Applies the method that `select_denoiser` names for each channel. Channels with the same one are passed together.

    Attributes
    ----------
    k, loss
        The options of the method for symbols. The other methods have none.
    """

    description = "the default method for the noise"
    accepts_invalid_pixels = True
    uses_subgrids = True
    accepts_sequence_sets = True

    k: int | None = None
    loss: Loss = None

    def __post_init__(self) -> None:
        options = {name: value for name in self.get_option_names() if (value := getattr(self, name)) is not None}
        self._denoisers = []
        for denoiser_class, indices in _group_channels(self.task, self.loss).items():
            if unknown_names := sorted(set(options) - set(denoiser_class.get_option_names())):
                raise TypeError(f"auto has no option {unknown_names[0]!r} for {self.task.noise_models[indices[0]]}")
            self._denoisers.append(denoiser_class(self.task.select_channels(indices), **options))

    def denoise(self, image: np.ndarray, context: PlaneContext) -> np.ndarray:
        if len(self._denoisers) == 1 and len(self._denoisers[0].task.channels) == len(image):
            return self._denoisers[0].denoise(image, context)  # without the copies below
        estimate = image.copy()
        for step, denoiser in enumerate(self._denoisers):
            indices = list(denoiser.task.channels)
            step_context = context.select_channels(indices).select_step(step, len(self._denoisers))
            result = denoiser.denoise(image[indices], step_context)
            estimate[indices] = saturate_cast(result, image.dtype)
        return estimate


METHODS: dict[str, type[Denoiser]] = {
    "auto": AutoDenoiser,
    "dude": DudeDenoiser,
    "neural_dude": NeuralDudeDenoiser,
    "cude": CudeDenoiser,
    "imsm": ImsmDenoiser,
    "iterated_cude": IteratedCudeDenoiser,
    "idude": IdudeDenoiser,
    "mcgsm": McgsmDenoiser,
    "mcgsm_clusters": McgsmClustersDenoiser,
    "ksvd": KsvdDenoiser,
}


def select_denoiser(
    noise: Noise, channel: np.ndarray, loss: Loss = None, *, is_sequence_set: bool = False
) -> type[Denoiser] | None:
    """Return the default method for a `channel` with this `noise`, or None if there is nothing to remove.

    Salt and pepper counts as symbols on a small alphabet, in a sequence, or under a `loss` other than the squared one.
    """
    if noise == NO_NOISE:
        return None
    is_image = channel.ndim > 1
    is_squared_loss = loss is None or str(loss) == "squared"
    is_hamming_loss = loss is None or str(loss) == "hamming"
    match noise:
        case Discrete() if is_sequence_set:
            return SequenceSetDenoiser
        case SaltPepper() if noise.rate < 1 and is_image and is_squared_loss:
            return ImpulseDenoiser if len(noise.get_alphabet(channel)) > MAX_SMALL_ALPHABET_SIZE else SymbolDenoiser
        case Symmetric() if is_hamming_loss and len(noise.get_alphabet(channel)) > MAX_ALPHABET_SIZE:
            return LabelVoteDenoiser
        case Specks() if is_image and is_hamming_loss:
            return SpeckDenoiser
        case Discrete():
            return SymbolDenoiser
        case CameraNoise():
            return CameraNoiseDenoiser
        case Rician():
            return RicianDenoiser if noise.sigma else None
        case Mixed():
            return MixedNoiseDenoiser
        case _:
            return ModeledNoiseDenoiser


def get_denoiser_class(method: str) -> type[Denoiser]:
    """Look up `method`. Raise `ModuleNotFoundError`, with the install command, if it needs a missing extra."""
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if METHODS[method].needs_papers_extra:
        require_papers_extra(f"the method {method}")
        if backend := sys.modules.get("condenoise.core.backend"):  # importing it here would delay argument errors
            backend.check_not_forked()
    return METHODS[method]


def check_option_names(method: str, options: dict[str, Any]) -> None:
    """Raise `TypeError` if `options` has a name that `method` does not take."""
    option_names = get_denoiser_class(method).get_option_names()
    for name in sorted(set(options) - set(option_names)):
        if class_name := NOISE_CLASSES_BY_KEYWORD.get(name):
            raise TypeError(
                f"denoise has no argument {name!r}; pass a noise model, as in "
                f"denoise(image, {class_name}({options[name]})), or omit it to have the noise estimated"
            )
        raise TypeError(f"{method} has no option {name!r}; its options are {', '.join(option_names) or 'none'}")


def create_denoiser(method: str, task: Task, options: dict[str, Any]) -> Denoiser:
    """Return `method` configured for `task`."""
    denoiser_class = get_denoiser_class(method)
    if task.item_lengths and not denoiser_class.accepts_sequence_sets:
        names = [name for name, other_class in METHODS.items() if other_class.accepts_sequence_sets]
        raise ValueError(
            f"{method} does not accept a list of sequences; choose from {', '.join(names)}, or stack the rows of an "
            "image into one array"
        )
    return denoiser_class(task, **options)


def describe_denoiser(method: str, task: Task) -> str:
    """Return a few words on what `method`, with its default options, does on `task`."""
    if all(noise == NO_NOISE for noise in task.noise_models.values()):
        return "none needed"
    if get_denoiser_class(method) is not AutoDenoiser:
        return method
    return f"{method} ({'; '.join(denoiser_class.description for denoiser_class in _group_channels(task))})"


def _group_channels(task: Task, loss: Loss = None) -> dict[type[Denoiser], list[int]]:
    """The indices of the channels that have noise, by their default method."""
    groups = defaultdict(list)
    for index, noise in task.noise_models.items():
        if denoiser_class := select_denoiser(
            noise, task.channels[index], loss, is_sequence_set=bool(task.item_lengths)
        ):
            groups[denoiser_class].append(index)
    return groups
