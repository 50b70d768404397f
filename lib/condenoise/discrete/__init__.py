"""The methods of the CUDE paper.

The estimators `Dude`, `NeuralDude` and `Cude` take values and a noise model. The learners under them take a `Problem`
and symbols, which are indices into an alphabet. Importing this package does not import TensorFlow.
"""

from condenoise.discrete.estimators import Cude, Dude, NeuralDude

__all__ = ["Cude", "Dude", "NeuralDude"]
