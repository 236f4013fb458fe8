"""Removes a box from each frame of a camera or a file: `python opencv_loop.py (0 | IN.mp4) OUT.mp4 X,Y,W,H`."""

import sys

import cv2
import numpy as np

from partpaint import Painter, VideoStream

source, output, box = sys.argv[1:]
x, y, width, height = map(int, box.split(","))

capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
found, frame = capture.read()
if not found:
    sys.exit(f"cannot read {source}")
rate = capture.get(cv2.CAP_PROP_FPS) or 30
writer = cv2.VideoWriter(output, cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.shape[1::-1])
if not writer.isOpened():
    sys.exit(f"cannot write {output}")
mask = np.zeros(frame.shape[:2], bool)
mask[y : y + height, x : x + width] = True

try:
    with Painter() as painter:
        stream = VideoStream(painter)
        while found:
            rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            writer.write(cv2.cvtColor(stream.inpaint(rgb, mask, out=rgb), cv2.COLOR_RGB2BGR))
            found, frame = capture.read()
finally:  # Ctrl-C ends a camera's loop, and the file must still be finished
    writer.release()
print(f"the network painted {stream.painted_frames} of {stream.frames} frames")
