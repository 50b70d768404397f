"""The default methods: a generic prior in a shipped network, adapted to the image in hand."""
