"""The MCGSM of the thesis's §2.1 as Keras layers: p(y | x) = Σ p(c, s | x) p(y | x, c, s).

y is one gray pixel and x its causal neighborhood. Pixels lie along the last axis of every tensor, which makes the sums
over components and scales fast: x is (neighbors, pixels), and energies are (scales, components, pixels).

The variables stay 0. `bind_weights` substitutes the parameters of an `Mcgsm` for them, so one compiled network serves
every model of an architecture.
"""

import math

from condenoise.core.backend import keras, ops, tf
from condenoise.core.training import Tensor
from condenoise.mcgsm.parameters import Architecture, Parameters

type Shapes = Parameters[tuple[int, ...]]

MIXTURE_AXES = (0, 1)  # scales and components


class Whitening(keras.layers.Layer):
    """Maps (x, y) to a white x and to the error of y's best linear prediction, scaled to unit variance."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.mean = self.add_weight(shapes.mean, "zeros", trainable=False)
        self.whitener = self.add_weight(shapes.whitener, "zeros", trainable=False)

    def call(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        whitened = ops.matmul(self.whitener, pixels - self.mean)
        return whitened[:-1], whitened[-1]


class Gate(keras.layers.Layer):
    """The energy η_cs - ½ e^α_cs Σₙ β_cn² (bₙᵀx)² + e^α_cs w_cᵀx, whose softmax is p(c, s | x)."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.biases = self.add_weight(shapes.gate_biases, "zeros")
        self.log_scales = self.add_weight(shapes.log_scales, "zeros")
        self.feature_weights = self.add_weight(shapes.feature_weights, "zeros")
        self.features = self.add_weight(shapes.features, "zeros")
        self.linear_weights = self.add_weight(shapes.gate_weights, "zeros")

    def call(self, x: Tensor) -> Tensor:
        quadratic = ops.matmul(ops.square(self.feature_weights), ops.square(ops.matmul(self.features, x)))
        return self.biases + ops.exp(self.log_scales) * (ops.matmul(self.linear_weights, x) - quadratic / 2)


class Expert(keras.layers.Layer):
    """log p(y | x, c, s): a Gaussian with mean A_c x + m_c and precision e^α_cs L_c²."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.predictors = self.add_weight(shapes.predictors, "zeros")
        self.biases = self.add_weight(shapes.expert_biases, "zeros")
        self.precision_roots = self.add_weight(shapes.precision_roots, "zeros")

    def compute_means(self, x: Tensor) -> Tensor:
        return ops.matmul(self.predictors, x) + self.biases

    def compute_precisions(self, log_scales: Tensor) -> Tensor:
        return ops.exp(log_scales) * ops.square(self.precision_roots)

    def call(self, x: Tensor, y: Tensor, log_scales: Tensor) -> Tensor:
        precisions = self.compute_precisions(log_scales)
        return ops.log(precisions / (2 * math.pi)) / 2 - precisions / 2 * ops.square(y - self.compute_means(x))


class McgsmNetwork(keras.Model):
    """The conditional density of a pixel.

    The methods take `pixels` of shape (neighbors + 1, count), in gray levels: each column is a neighborhood followed by
    its pixel. If `gate_pixels` of the same shape are given, the gates read those instead (§3.1).
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.whitening = Whitening(architecture.shapes)
        self.gate = Gate(architecture.shapes)
        self.expert = Expert(architecture.shapes)

    def get_variables(self) -> Parameters[keras.Variable]:
        return Parameters(
            mean=self.whitening.mean,
            whitener=self.whitening.whitener,
            gate_biases=self.gate.biases,
            log_scales=self.gate.log_scales,
            feature_weights=self.gate.feature_weights,
            features=self.gate.features,
            gate_weights=self.gate.linear_weights,
            predictors=self.expert.predictors,
            expert_biases=self.expert.biases,
            precision_roots=self.expert.precision_roots,
        )

    def call(self, pixels: Tensor, gate_pixels: Tensor | None = None) -> Tensor:
        """Return log p(y | x) for each column, in nats."""
        _, _, gate_energies, joint_energies = self._compute_energies(pixels, gate_pixels)
        log_density = ops.logsumexp(joint_energies, MIXTURE_AXES) - ops.logsumexp(gate_energies, MIXTURE_AXES)
        return log_density + ops.log(self.whitening.whitener[-1, -1])

    def compute_score(self, pixels: Tensor, gate_pixels: Tensor | None = None) -> Tensor:
        """Return the gradient of `call` with respect to `pixels`. docs/methods.md compares it with the thesis's.

        With the prior π = p(c, s | x), the posterior γ = p(c, s | x, y) and r_c = y - A_c x - m_c:

            ∂/∂y = -Σ γ e^α L² r
            ∂/∂x = Σ γ e^α L² r A_c + Σ (γ - π) e^α (w_c - Σₙ β_cn² (bₙᵀx) bₙ)

        Gates that read `gate_pixels` are constant, so the last sum vanishes. The responses bₙᵀx, w_cᵀx and L_c r_c are
        linear in `pixels`, so the whitener is folded into their filters, whose transposes then give the gradient.
        """
        feature_filters, linear_filters, residual_filters = self._fold_whitener()
        centered = pixels - self.whitening.mean
        gate_input = centered if gate_pixels is None else gate_pixels - self.whitening.mean
        features = ops.matmul(feature_filters, gate_input)
        residuals = ops.matmul(residual_filters, centered) - self.expert.precision_roots * self.expert.biases
        squared_weights = ops.square(self.gate.feature_weights)

        # The energies of π and of γ both have the form bias_cs + e^α_cs u_c, where only u depends on the pixels.
        gate_terms = ops.matmul(linear_filters, gate_input) - ops.matmul(squared_weights / 2, ops.square(features))
        joint_biases = self.gate.biases + ops.log(self.expert.compute_precisions(self.gate.log_scales)) / 2
        posterior_scales = self._sum_weighted_scales(joint_biases, gate_terms - ops.square(residuals) / 2)
        expert_gradient = ops.matmul(-ops.transpose(residual_filters), posterior_scales * residuals)
        if gate_pixels is not None:
            return expert_gradient
        scale_differences = posterior_scales - self._sum_weighted_scales(self.gate.biases, gate_terms)
        weighted_features = features * ops.matmul(ops.transpose(squared_weights), scale_differences)
        linear_gradient = ops.matmul(ops.transpose(linear_filters), scale_differences)
        return expert_gradient + linear_gradient - ops.matmul(ops.transpose(feature_filters), weighted_features)

    def compute_block_scores(self, *blocks: Tensor) -> Tensor:
        """Apply `compute_score` to one block at a time, so that its intermediate arrays stay in the processor's cache.

        `blocks` are its arguments, with an additional first axis.
        """
        return tf.map_fn(lambda block: self.compute_score(*block), blocks, fn_output_signature=tf.float32)

    def predict_components(self, pixels: Tensor) -> Tensor:
        """Return argmax_c p(c | x, y) for each column."""
        *_, joint_energies = self._compute_energies(pixels, None)
        return ops.argmax(ops.logsumexp(joint_energies, axis=0), axis=0)

    def sample_pixels(self, pixels: Tensor, uniform: Tensor, normal: Tensor) -> Tensor:
        """Return a sample of p(y | x) for each column, given one uniform and one standard normal variate for each."""
        x, y = self.whitening(pixels)
        energies = self.gate(x)
        probabilities = ops.reshape(ops.exp(energies - ops.logsumexp(energies, MIXTURE_AXES)), (-1, x.shape[-1]))
        expert_indices = ops.sum(ops.cumsum(probabilities, axis=0)[:-1] < uniform, axis=0, keepdims=True)
        precisions = self.expert.compute_precisions(self.gate.log_scales)
        expert_samples = self.expert.compute_means(x) + normal / ops.sqrt(precisions)
        samples = ops.take_along_axis(ops.reshape(expert_samples, probabilities.shape), expert_indices, axis=0)[0]
        return pixels[-1] + (samples - y) / self.whitening.whitener[-1, -1]

    def _compute_energies(self, pixels: Tensor, gate_pixels: Tensor | None) -> tuple[Tensor, ...]:
        """Return the whitened x and y, and the unnormalized log p(c, s | x) and log p(c, s, y | x)."""
        x, y = self.whitening(pixels)
        gate_energies = self.gate(x if gate_pixels is None else self.whitening(gate_pixels)[0])
        return x, y, gate_energies, gate_energies + self.expert(x, y, ops.convert_to_tensor(self.gate.log_scales))

    def _fold_whitener(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the matrices that map centered pixels to bₙᵀx, to w_cᵀx, and to L_c (y - A_c x)."""
        x_rows, y_row = self.whitening.whitener[:-1], self.whitening.whitener[-1]
        residual_filters = self.expert.precision_roots * (y_row - ops.matmul(self.expert.predictors, x_rows))
        return ops.matmul(self.gate.features, x_rows), ops.matmul(self.gate.linear_weights, x_rows), residual_filters

    def _sum_weighted_scales(self, biases: Tensor, terms: Tensor) -> Tensor:
        """Return Σ_s softmax(`biases`_cs + e^α_cs `terms`_c)_cs e^α_cs: (components, pixels)."""
        scales = ops.exp(self.gate.log_scales)
        energies = biases + scales * terms
        weights = ops.exp(energies - ops.max(energies, MIXTURE_AXES))
        return ops.sum(weights * scales, axis=0) * ops.reciprocal(ops.sum(weights, MIXTURE_AXES))
