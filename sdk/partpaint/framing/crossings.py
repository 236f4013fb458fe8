"""The ways to paint a gap."""

from collections.abc import Callable

from partpaint.framing.gaps import Gap, step_for
from partpaint.framing.jobs import Job, fill
from partpaint.framing.scenery.laying import with_scenery
from partpaint.framing.scenery.shores import Shore
from partpaint.framing.windows import Layout
from partpaint.pictures.residence import empty_beside

Crossing = Callable[[Gap, Layout, int], Job]  # takes a seed

# In units: enough to make 16:9 of 9:16. Scenery would be livelier, but might copy a part of a portrait's sitter.
FARTHEST_STEPPED = 1.25
CLOSE_UP = 0.15  # the share of a photo that subjects take


def by_network(gap: Gap, layout: Layout, seed: int) -> Job:
    length, step = gap.stop - gap.start, step_for(gap.unit)
    if length <= sum(gap.shores) * step:
        return fill(gap.pixels, gap.hole(), layout, seed)
    shores = [Shore(gap, is_before) for is_before, known in zip((True, False), gap.shores, strict=True) if known]
    if len(shores) == 2 and length <= gap.unit and any(shore.unwanted.mean() > CLOSE_UP for shore in shores):
        return fill(gap.pixels, gap.hole(), layout, seed)  # which carries a subject on, where scenery would cut it off
    if not gap.is_scenic and length <= FARTHEST_STEPPED * gap.unit and not shores[0].is_plain:
        return _towards_mirror(gap, layout, seed)
    return with_scenery(gap, shores, layout, seed)


def in_steps(gap: Gap, layout: Layout, seed: int) -> Job:
    """For a painter that can go on inventing: outwards from each side, each step from the last, and then the middle."""
    (before, after), start, stop = gap.shores, gap.start, gap.stop
    steps = -(-(stop - start) // step_for(gap.unit))
    while steps:
        length = (stop - start) // steps
        if steps <= before + after:
            part, steps = gap.part(start, stop, before, after), 0
        elif before and (steps % 2 or not after):
            part, start, steps = gap.part(start, start + length, True, False), start + length, steps - 1
        else:
            part, stop, steps = gap.part(stop - length, stop, False, True), stop - length, steps - 1
        yield from fill(part.pixels, part.hole(), layout, seed)


def _towards_mirror(gap: Gap, layout: Layout, seed: int) -> Job:
    """Fed only its own output, the network darkens. So each step paints towards a mirrored strip of the photo."""
    axis, step = gap.axis, step_for(gap.unit)
    outward = gap.pixels.swapaxes(axis, 1)[:, :: 1 if gap.shores[0] else -1]
    breadth, width, channels = outward.shape
    known = edge = width - (gap.stop - gap.start)
    anchor, between = min(step, known), step * 3 // 2
    for steps_left in range(-(-(width - known) // step), 0, -1):
        keep, context = (width - edge) // steps_left, min(step, edge)
        length = context + between + anchor
        canvas = empty_beside(outward, (*((breadth, length) if axis else (length, breadth)), channels))
        scratch = canvas.swapaxes(axis, 1)
        scratch[:, :context] = outward[:, edge - context : edge]
        scratch[:, -anchor:] = outward[:, known - anchor : known][:, ::-1]
        yield from fill(canvas, Gap(canvas, axis, context, context + between, gap.unit).hole(), layout, seed)
        outward[:, edge : edge + keep] = scratch[:, context : context + keep]
        edge += keep
