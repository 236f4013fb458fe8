"""The GPUs that can be emulated."""

from typing import NamedTuple


class Specification(NamedTuple):
    name: str
    sms: int
    block_shared_bytes: int


GPUS = {
    75: Specification("T4", 40, 64 << 10),
    80: Specification("A100", 108, 163 << 10),
    86: Specification("RTX 3060", 28, 99 << 10),
    87: Specification("Orin", 16, 163 << 10),
    89: Specification("RTX 4090", 128, 99 << 10),
    90: Specification("H100", 132, 227 << 10),
    120: Specification("RTX 5090", 170, 99 << 10),
}
