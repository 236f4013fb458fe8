"""Tells a field's words and numbers from encoded data, which may be a preview of the unpainted picture."""

import re

SHORT = 200  # characters, in which no encoding has room for a preview
CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")  # not NUL, which pads, or ESC, which switches character sets
# Repeats are bounded, since each takes memory.
UNSPACED = re.compile(r"(?:[!-~]{20,}\s*){1,20}")  # as base64, base85 and hexadecimal are, on any number of lines
WORD = re.compile(r"[a-z]{4,}")
LEAST_WORDS = 0.25  # of a stretch of JSON, a link or a list of keywords. In base64, chance makes less than a tenth
NUMBERS = re.compile(r"(?:(?:0x)?[0-9A-Fa-f]{1,3}[\s,]+){1,400}")  # bytes, one by one


def is_harmless(value: str | bytes) -> bool:
    """Whether it is short, or is text. Bytes may be in any character set that extends ASCII."""
    text = (value if isinstance(value, str) else value.decode("latin-1")).strip("\0 \t\r\n")
    if len(text) <= SHORT:
        return True
    if CONTROL.search(text) or any(len(run[0]) > 3 * SHORT for run in NUMBERS.finditer(text)):
        return False
    runs = (run[0] for run in UNSPACED.finditer(text))
    stretches = (run[start : start + 2 * SHORT] for run in runs for start in range(0, len(run) - SHORT, SHORT))
    return all(sum(map(len, WORD.findall(stretch))) >= LEAST_WORDS * len(stretch) for stretch in stretches)
