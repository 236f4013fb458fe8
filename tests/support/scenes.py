import cv2
import numpy as np
import skimage.data


def sample(name, height, width):
    return cv2.resize(getattr(skimage.data, name)(), (width, height), interpolation=cv2.INTER_AREA)


def landscape(height, width, horizon, sky=(110, 160, 230), ground=(0.5, 0.8, 0.3)):
    picture = (skimage.data.grass()[:height, :width, None] * ground).astype(np.uint8)
    picture[:horizon] = sky
    return picture


def horizon_of(picture):
    return (picture[..., 2] > 150).sum(0)
