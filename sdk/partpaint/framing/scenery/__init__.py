"""Fills a gap that is too wide for the network with pieces of the photos beside it.

Fed its own output, the network fades to a wash, so it paints only the joins that show. On thumbnails, `distinctive`
finds what must not come twice, `stock` rates a photo's pieces and `quilt` fits them together. `laying` then copies
them at full size, bent by `heights`.
"""
