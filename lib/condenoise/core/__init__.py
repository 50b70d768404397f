"""What both works share: contexts, transforms, normalization, the compiled training loop and the Keras backend."""
