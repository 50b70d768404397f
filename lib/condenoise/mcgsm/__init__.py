"""The factorized MCGSM of the thesis "Adaptive Mixtures of GSMs for Image Denoising", and denoising with it."""
