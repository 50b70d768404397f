"""`make priors`: trains the networks of the default methods, and exports them to ONNX. It is not in the wheel."""
