import cv2
import pytest
import skimage.data


@pytest.fixture(scope="session")
def scene():
    return cv2.resize(skimage.data.coffee(), (360, 240), interpolation=cv2.INTER_AREA)
