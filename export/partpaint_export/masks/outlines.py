"""Random shapes and object silhouettes. Each is a list of polygons [N, 2] that overlap, about one in radius."""

import numpy as np
from numpy.random import Generator

Outline = list[np.ndarray]


def direction(angle: float | np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], -1)


def turned(outline: Outline, angle: float) -> Outline:
    return [polygon @ direction(np.array([angle, angle + np.pi / 2])) for polygon in outline]


def _ring(corners: int, start: float = 0) -> np.ndarray:
    return direction(start + np.linspace(0, 2 * np.pi, corners, endpoint=False))


def _stretch(rng: Generator) -> np.ndarray:
    return np.exp(rng.normal(0, 0.3) * np.array([1, -1]))


def circle(rng: Generator) -> Outline:
    return [_ring(64)]


def ellipse(rng: Generator) -> Outline:
    return turned([_ring(64) * _stretch(rng)], rng.uniform(0, np.pi))


def rectangle(rng: Generator) -> Outline:
    return turned([1.2 * _ring(4, np.pi / 4) * _stretch(rng)], rng.uniform(0, np.pi) * (rng.random() < 0.3))


def triangle(rng: Generator) -> Outline:
    return [1.3 * _ring(3, rng.uniform(0, 2 * np.pi)) * _stretch(rng)]


def blob(rng: Generator) -> Outline:
    angles, waves = np.linspace(0, 2 * np.pi, 96, endpoint=False), np.arange(2, 12)
    heights = rng.uniform(0, 0.3) * rng.normal(size=len(waves)) / waves**0.8
    radius = 1 + np.cos(angles[:, None] * waves + rng.uniform(0, 2 * np.pi, len(waves))) @ heights
    return [direction(angles) * radius.clip(0.2, 2)[:, None] * _stretch(rng)]


def _limb(rng: Generator, root: tuple[float, float], angle: float, length: float, width: float) -> Outline:
    """Two rounded segments that bend at random."""
    segments, start = [], np.array(root)
    for thickness in (width, 0.8 * width):
        angle += rng.normal(0, 0.3)
        end, cap = start + length / 2 * direction(angle), thickness * direction(angle + np.linspace(-1.57, 1.57, 7))
        segments.append(np.concatenate([end + cap, start - cap]))
        start = end
    return segments


def person(rng: Generator) -> Outline:
    body = [_ring(24) * (0.2, 0.24) + (0, -1.2), _ring(24) * (0.36, 0.65) + (0, -0.38)]
    for side in (-1, 1):
        body += _limb(rng, (0.26 * side, -0.78), np.pi / 2 - side * rng.uniform(0.2, 1.6), 1.0, 0.12)
        body += _limb(rng, (0.15 * side, 0.05), np.pi / 2 - side * rng.uniform(0, 0.4), 1.3, 0.17)
    return body


def dog(rng: Generator) -> Outline:
    body = [_ring(24) * (0.9, 0.4), _ring(24) * 0.3 + (0.85, -0.5), _ring(16) * (0.3, 0.14) + (1.15, -0.43)]
    body += [_ring(3, -np.pi / 2) * (0.16, 0.26) + (0.76, -0.8), _ring(16) * 0.33 + (0.62, -0.2)]
    body += _limb(rng, (-0.8, -0.12), -2.3, 0.6, 0.07)
    for hip in (-0.68, -0.45, 0.42, 0.64):
        body += _limb(rng, (hip, 0.1), np.pi / 2, 0.85, 0.12)
    facing = (rng.choice([-1, 1]), 1)
    return [polygon * facing for polygon in body]


def _mirrored(half: np.ndarray) -> np.ndarray:
    return np.concatenate([half, half[::-1] * (1, -1)])


def leaf(rng: Generator) -> Outline:
    along = np.linspace(0, 1, 64)
    lobes = 1 - rng.uniform(0, 0.4) * (along * rng.integers(3, 12) % 1)
    blade = np.stack([2.4 * along - 1.1, rng.uniform(0.5, 0.9) * np.sin(np.pi * along**0.75) * lobes], 1)
    return turned([_mirrored(blade), *_limb(rng, (-1.05, 0), np.pi, 0.5, 0.04)], rng.uniform(0, 2 * np.pi))


def plane(rng: Generator) -> Outline:
    sweep, span = rng.uniform(0, 0.7), rng.uniform(1, 1.4)
    wing = [(0.45, 0.19), (0.2 - sweep, span), (-0.05 - sweep, span), (-0.25, 0.19)]
    tail = [(-0.85, 0.14), (-1.2, 0.55), (-1.38, 0.55), (-1.28, 0)]
    return turned([_mirrored(np.array([(1.4, 0), (1.25, 0.14), (1, 0.19), *wing, *tail]))], rng.uniform(0, 2 * np.pi))


SHAPES = (circle, ellipse, rectangle, triangle, blob)
SILHOUETTES = (person, dog, leaf, plane)
