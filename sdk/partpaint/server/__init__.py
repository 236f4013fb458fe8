"""`partpaint serve`: painting over HTTP, and the page to paint on.

A request passes through `traffic/` (who may ask, and how much at once) to `api/` (what is done with it).
`page/` is the static page.
"""
