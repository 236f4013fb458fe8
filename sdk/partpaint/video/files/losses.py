"""Warns of what the input's frames have and the output's will not."""

import logging

import av

log = logging.getLogger("partpaint")

# By FFmpeg's name for the side data.
DROPPED = {
    "DOVI_RPU_BUFFER": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
    "DYNAMIC_HDR_VIVID": "HDR Vivid data",
    "SPHERICAL": "360° tag",
    "STEREO3D": "stereo 3D tag",
}
DROPPED["DOVI_METADATA"] = DROPPED["DOVI_RPU_BUFFER"]  # all that AV1 has


class Losses:
    """Each is told once."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._told = size, set[object]()

    def note(self, frame: av.VideoFrame) -> None:
        if (size := (frame.height, frame.width)) != self._size and size not in self._told:
            self._told.add(size)
            log.warning(
                "the video changes from %dx%d to %dx%d at %.1f s: those frames are scaled to the first size",
                *self._size[::-1], *size[::-1], frame.time,
            )  # fmt: skip
        for name, what in DROPPED.items():
            if what not in self._told and frame.side_data.get(name) is not None:
                self._told.add(what)
                log.warning("the video's %s cannot be kept, and is left out", what)
