"""Crops of labelled photos, with what the teacher cannot label drawn on: watermarks, and small or unknown things."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from partpaint_export.masks.outlines import SHAPES, SILHOUETTES
from partpaint_export.photos.files import resize

CROP, STRIDE = 192, 8
SCALES = (0.6, 1.3)
EVEN_ODDS, SHARPENING = 0.4, 2  # of the teacher's labels, which are hazy around close-ups
FINER = 3  # marks are drawn so much larger, and reduced
SEEN = 20  # levels by which a mark must differ from what it covers


def sample(photos: np.ndarray, labels: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A uint8 picture, and the share of each of its cells that is a subject."""
    picture, answer = _crop(photos, labels, rng)
    # Given whole photos alone, it learns that nothing in a landscape is a subject.
    if rng.random() < 0.6:
        other, its_answer = _crop(photos, labels, rng)
        if 0.02 < its_answer.mean() < 0.4:
            cover = (4 * its_answer - 1).clip(0, 1)
        else:
            cover = np.zeros_like(answer)
            np.rot90(cover, int(rng.integers(4)))[: rng.integers(CROP // 2)] = 1
        picture, answer = (
            cv2.blendLinear(*pair, cover, 1 - cover) for pair in ((other, picture), (its_answer, answer))
        )
    if rng.random() < 0.08:
        picture[...] = picture.mean(2, keepdims=True)
    picture *= rng.uniform(0.7, 1.15) * rng.uniform(0.93, 1.07, 3).astype(np.float32)

    for draw, chance in ((_lettering, 0.4), (_thing, 0.25)):
        if rng.random() < chance:
            cover, colours = draw(photos[rng.integers(len(photos)), :CROP, :CROP], rng)
            cover = resize(cover, CROP, CROP)[..., None] / np.float32(255)
            if np.abs(cover * (colours - picture)).max(2).sum() > SEEN * (cover > 0).sum():
                picture += cover * (colours - picture)
                answer = np.maximum(answer, cv2.dilate((cover > 0.1).view(np.uint8), np.ones((5, 5), np.uint8)))
    return picture.clip(0, 255).astype(np.uint8), resize(answer, CROP // STRIDE, CROP // STRIDE)


def _crop(photos: np.ndarray, labels: np.ndarray, rng: Generator) -> list[np.ndarray]:
    index, side = rng.integers(len(photos)), photos.shape[1]
    height, width = np.rint(side * rng.uniform(*SCALES) * np.exp(rng.normal(0, 0.15, 2))).astype(int)
    top, left = (rng.integers(max(length - CROP, 0) + 1) for length in (height, width))
    padding, facing = (0, max(CROP - height, 0), 0, max(CROP - width, 0)), rng.choice([-1, 1])
    yes, no = (labels[index] / EVEN_ODDS) ** SHARPENING, ((1 - labels[index]) / (1 - EVEN_ODDS)) ** SHARPENING
    planes = resize(photos[index], height, width), cv2.resize(yes / (yes + no), (width, height))
    padded = (cv2.copyMakeBorder(plane, *padding, cv2.BORDER_REFLECT) for plane in planes)
    return [plane[top : top + CROP, left : left + CROP][:, ::facing].astype(np.float32) for plane in padded]


def _lettering(_: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    cover = np.zeros((FINER * CROP, FINER * CROP), np.uint8)
    letters = list(rng.choice([string.ascii_lowercase, string.ascii_uppercase, string.ascii_letters + string.digits]))
    left, bottom = rng.uniform(0, 0.85), rng.uniform(0.88, 0.99) if rng.random() < 0.6 else rng.uniform(0.04, 1)
    size, face, opacity = np.exp(rng.uniform(-1, 0.3)), int(rng.integers(8)), int(rng.integers(110, 256))
    for line in range(rng.choice([1, 1, 2])):
        text = "".join(rng.choice([*letters, *" " * (len(letters) // 8)], rng.integers(4, 22)))
        corner = round(left * len(cover)), round(bottom * len(cover) - 30 * size * line)
        cv2.putText(cover, text, corner, face, size, (opacity,), int(rng.integers(1, 3 + size)), cv2.LINE_AA)
    return cover, [np.full(3, 255), np.zeros(3), rng.uniform(0, 255, 3)][rng.choice(3, p=(0.75, 0.13, 0.12))]


def _thing(other: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    cover, kinds = np.zeros((FINER * CROP, FINER * CROP), np.uint8), SHAPES + SILHOUETTES * 3
    radius, centre = np.exp(rng.uniform(-4, -1.3)), rng.uniform(0.05, 0.95, 2)
    for polygon in kinds[rng.integers(len(kinds))](rng):
        cv2.fillPoly(cover, [((centre + radius * polygon) * len(cover)).astype(np.int32)], (255,))
    plain = rng.uniform(0, 255, 3) * rng.choice([0.15, 1])
    return cover, plain + rng.choice([0, 0.4, 1]) * (other - plain)
