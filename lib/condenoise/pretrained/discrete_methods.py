"""The default methods for discrete noise as `Denoiser`s. SciPy and ONNX Runtime load on first use."""

from dataclasses import dataclass
from functools import cache, partial
from math import prod

import numpy as np

from condenoise._utils.arrays import round_to_levels
from condenoise.denoiser import ChannelwiseDenoiser, PlaneDenoiser
from condenoise.discrete.dataset import Dataset
from condenoise.discrete.encoding import SymbolEncoder
from condenoise.discrete.methods import Loss, check_context_order
from condenoise.noise import Noise, SaltPepper, Specks, Symmetric, encode_symbols


@dataclass
class ImpulseDenoiser(ChannelwiseDenoiser):
    """The default method for `SaltPepper` on an image of more than MAX_SMALL_ALPHABET_SIZE levels.

    The symbol network distinguishes impulses from true black and white. The gray network and groups of similar patches
    inpaint the impulses, and the other pixels are unchanged. In a label image, the neighbors vote instead. If the noise
    lists more than two `levels`, the estimate is rounded to the nearest of them.

    Attributes
    ----------
    loss : {"squared", "hamming"} or array_like, optional
        Only validated: `select_denoiser` selects this method for the squared loss alone.
    """

    description = "impulses detected and inpainted"

    loss: Loss = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.pretrained.impulses import remove_impulses

        assert isinstance(noise, SaltPepper)
        alphabet = SymbolEncoder(channel, noise, self.loss).alphabet
        denoise_plane = partial(
            remove_impulses, rate=noise.rate, value_range=alphabet[[0, -1]], tile_size=self.task.tile_size
        )
        if noise.levels is None or np.size(noise.levels) == 2:  # any value in the range is valid
            return denoise_plane
        return lambda plane: round_to_levels(denoise_plane(plane), alphabet)


@dataclass
class SymbolDenoiser(ChannelwiseDenoiser):
    """The default method for `Discrete` noise: the Bayes response to a model of the symbols in context.

    The estimate is argminₐ Σₓ Λ(x, a) Π(x, z) P(x | context), for the noisy symbol z, the channel Π and the loss Λ. The
    model is fitted to the noisy input. The planes of a stack share it through `task.model_cache`.

    Attributes
    ----------
    k : int, optional
        The context order: a square of 2k + 1 pixels, or k symbols on each side in a sequence.
    loss : {"squared", "hamming"} or array_like, optional
        Λ, as (clean symbols, output symbols). By default, squared for salt and pepper and otherwise Hamming.
    """

    description = "a model of the symbols in context, fitted to the image"

    k: int | None = None
    loss: Loss = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.pretrained import symbols

        encoder = SymbolEncoder(channel, noise, self.loss)
        k = check_context_order(self.k, channel)
        problem = encoder.problem
        seed = self.task.seed
        tile_size = self.task.tile_size
        cache_key = (channel_index, tuple(encoder.alphabet.tolist()), len(problem.channel), min(channel.ndim, 2), k)

        @cache  # runs once, at the first plane, when the arguments of every channel have been validated
        def prepare_models() -> list[symbols.SymbolModel]:
            models = self.task.model_cache.setdefault(cache_key, [])
            plane_size = prod(channel.shape[-2:])
            if channel.size > plane_size and symbols.is_adaptable(plane_size, problem):
                sample = encode_symbols(symbols.sample_stack(channel, seed), encoder.alphabet)
                symbols.adapt_model(symbols.make_dataset(sample, problem, k, seed, tile_size), models)
            return models

        return encoder.wrap_denoiser(
            lambda plane: symbols.denoise_symbols(plane, problem, k, seed, tile_size, cached_models=prepare_models())
        )


@dataclass
class SequenceSetDenoiser(ChannelwiseDenoiser):
    """The default method for `Discrete` noise on a set of sequences: one model, with no context across items.

    The channel is the concatenation of the items, whose shapes are `task.item_shapes`. The attributes are those of
    `SymbolDenoiser`.
    """

    description = "counts or a model of the symbols in context, fitted to all sequences"

    k: int | None = None
    loss: Loss = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.pretrained.sequence_sets import denoise_sequence_set

        encoder = SymbolEncoder(channel, noise, self.loss)
        k = check_context_order(self.k, channel)
        problem = encoder.problem
        return encoder.wrap_denoiser(
            lambda symbols: denoise_sequence_set(Dataset(symbols, self.task.item_shapes), problem, k, self.task.seed)
        )


@dataclass
class LabelVoteDenoiser(ChannelwiseDenoiser):
    """The default method for `Symmetric` noise on more than MAX_ALPHABET_SIZE labels, which needs no channel matrix.

    A pixel whose label has too little support in its window takes the distance-weighted vote of its neighbors.

    Attributes
    ----------
    k : int, optional
        The radius of the window in pixels: by default 2, or 6 in a sequence.
    loss : {"squared", "hamming"} or array_like, optional
        Only validated: `select_denoiser` selects this method for the Hamming loss alone.
    """

    description = "a vote of the neighboring labels"

    k: int | None = None
    loss: Loss = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.pretrained.label_votes import vote_on_labels

        assert isinstance(noise, Symmetric)
        label_count = len(SymbolEncoder(channel, noise, self.loss).alphabet)
        return partial(vote_on_labels, rate=noise.rate, label_count=label_count, k=check_context_order(self.k, channel))


@dataclass
class SpeckDenoiser(ChannelwiseDenoiser):
    """The default method for `Specks` on a binary image: a classifier that is trained on each plane.

    Attributes
    ----------
    k : int, optional
        The order of the classifier's context, in pixels.
    loss : {"squared", "hamming"} or array_like, optional
        Only validated: `select_denoiser` selects this method for the Hamming loss alone.
    """

    description = "a classifier of specks, fitted to the image"

    k: int | None = None
    loss: Loss = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.pretrained.specks import remove_specks

        assert isinstance(noise, Specks)
        ink, background = SymbolEncoder(channel, noise, self.loss).alphabet[[-1, 0] if noise.is_bright else [0, -1]]
        k = check_context_order(self.k, channel)
        denoise_mask = partial(remove_specks, rate=noise.rate, size=noise.size, k=k, seed=self.task.seed)
        return lambda plane: np.where(denoise_mask(plane == ink), ink, background)
