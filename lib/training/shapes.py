"""Random label images, for the symbol network."""

import numpy as np

SIZE = 160


def draw_label_image(rng: np.random.Generator, label_count: int) -> np.ndarray:
    """Overlapping ellipses and bars, solid or in outline, from large to small, each with one label."""
    labels = np.full((SIZE, SIZE), rng.integers(label_count))
    for mask in _draw_shapes(rng, int(2 ** rng.uniform(2, 7.5))):
        labels[mask] = rng.integers(label_count)
    return labels


def _draw_shapes(rng: np.random.Generator, shape_count: int) -> list[np.ndarray]:
    grid = np.indices((SIZE, SIZE), np.float32)
    wavelength = 2 ** rng.uniform(5, 8)
    grid += max(0.0, rng.uniform(-0.04, 0.08)) * wavelength * np.sin(2 * np.pi * grid[::-1] / wavelength)
    masks = []
    for length in np.sort(2 ** rng.uniform(1, 6.5, shape_count))[::-1]:
        along, across = np.abs(_rotate_randomly(rng, grid - rng.uniform(0, SIZE, (2, 1, 1))))
        width = max(0.5, length * rng.random() ** 2)
        radius = (np.hypot if rng.random() < 0.5 else np.maximum)(along / length, across / width)
        inner_radius = (rng.random() < 0.2) * (1 - rng.uniform(1, 3) / width)
        masks.append((radius < 1) & (radius >= inner_radius))
    return masks


def _rotate_randomly(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else rng.integers(2) * np.pi / 2
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.stack([cosine * points[0] + sine * points[1], cosine * points[1] - sine * points[0]])
