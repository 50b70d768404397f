"""The settings of the context network of Neural DUDE and CUDE. Importing them does not import TensorFlow."""

from dataclasses import dataclass

from condenoise._utils import validation
from condenoise.core.adam import OptimizerConfig, scale_batch_size

MAX_STEPS_PER_EPOCH = 512  # of a data set whose batch size is reduced


@dataclass(frozen=True)
class TrainingConfig:
    """The architecture and the training of a context network. The defaults were selected on training images.

    Attributes
    ----------
    epochs : float
        The number of passes over the examples. It may be fractional.
    batch_size, learning_rate : int, float
        For a large data set. `scale_batch_size` reduces both for a small one.
    cosine_decay : bool
        Whether the learning rate decays to 0.
    center_inputs : bool
        Whether symbols are scaled to [-1, 1]. Otherwise the inputs are the symbols' indices.
    zero_output_layer : bool
        Whether the output layer is initialized to 0, so that the initialization favors no output.
    width : int
        The number of units in each hidden layer.
    one_hot : bool
        Whether each symbol of a context is a one-hot vector, as in Moon et al. 2016, and the padding a zero vector.
        This suits alphabets without an order. `center_inputs` then has no effect.
    """

    epochs: float = 5
    batch_size: int = 256
    learning_rate: float = 0.008
    cosine_decay: bool = True
    center_inputs: bool = True
    zero_output_layer: bool = True
    width: int = 40
    one_hot: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate"):
            if validation.check_float(name, getattr(self, name)) == 0:
                raise ValueError(f"{name} must be positive, not 0")
        for name in ("batch_size", "width"):
            validation.check_integer(name, getattr(self, name), 1)

    def make_optimizer_config(self, example_count: int, symbol_count: int) -> OptimizerConfig:
        """Return the schedule for training on `example_count` of a data set's `symbol_count` positions."""
        batch_size, learning_rate = scale_batch_size(
            symbol_count, self.batch_size, self.learning_rate, MAX_STEPS_PER_EPOCH
        )
        step_count = max(1, round(self.epochs * example_count / batch_size))
        return OptimizerConfig(step_count, batch_size, learning_rate, self.cosine_decay)


PAPER_CONFIG = TrainingConfig(
    epochs=10, batch_size=100, learning_rate=0.001, cosine_decay=False, center_inputs=False, zero_output_layer=False
)
"""The paper's training, as specified by the paper and by the Neural DUDE code that it follows."""
