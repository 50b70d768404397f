"""What the notebooks share: images, cached experiments, metrics, claims and plots. Requires the extra `study`."""
