"""Tells a field's words and numbers from encoded data, which may be a preview of the unpainted picture."""

import re

SHORT = 200  # characters, in which no encoding has room for a preview
CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")  # not NUL, which pads, or ESC, which switches character sets
# Text is words between spaces and punctuation. These are not: each with the length up to which it is let pass.
RUNS = {
    re.compile(r'(?:[!#-+\--:<-~]{20,}[\s",;]*)+'): SHORT,  # base64, base85 or hexadecimal, on any number of lines
    re.compile(r"(?:(?:0x)?[0-9A-Fa-f]{1,3}[\s,]+)+"): 3 * SHORT,  # bytes, one by one
}


def is_harmless(value: str | bytes) -> bool:
    """Whether it is short, or is text. Bytes may be in any character set that extends ASCII."""
    text = (value if isinstance(value, str) else value.decode("latin-1")).strip("\0 \t\r\n")
    if len(text) <= SHORT:
        return True
    return not CONTROL.search(text) and all(
        run.end() - run.start() <= longest for pattern, longest in RUNS.items() for run in pattern.finditer(text)
    )
