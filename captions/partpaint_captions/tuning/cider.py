"""CIDEr-D, as the COCO evaluation server computes it (Vedantam et al., 2015)."""

import math
import re
from collections import Counter
from collections.abc import Sequence

LONGEST_GRAM = 4
LENGTH_SIGMA = 6.0

Gram = tuple[str, ...]


def _words(caption: str) -> list[str]:
    return re.findall(r"\w+(?:-\w+)*", caption.lower())


def _grams(words: list[str], length: int) -> list[Gram]:
    return [tuple(words[start : start + length]) for start in range(len(words) - length + 1)]


class Cider:
    """Rarity is counted once, over a corpus with each photo's references, so one caption can be scored alone."""

    def __init__(self, corpus: Sequence[Sequence[str]]) -> None:
        self.photos, self.photos_with = len(corpus), Counter[Gram]()
        for references in corpus:
            lengths = range(1, LONGEST_GRAM + 1)
            self.photos_with.update(
                {gram for words in map(_words, references) for n in lengths for gram in _grams(words, n)}
            )

    def score(self, caption: str, references: Sequence[str]) -> float:
        words, total = _words(caption), 0.0
        for reference in map(_words, references):
            penalty = math.exp(-((len(words) - len(reference)) ** 2) / (2 * LENGTH_SIGMA**2))
            for length in range(1, LONGEST_GRAM + 1):
                ours, theirs = self._weights(words, length), self._weights(reference, length)
                shared = sum(min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours if gram in theirs)
                if shared:
                    total += penalty * shared / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
        return 10 * total / (LONGEST_GRAM * len(references))

    def _weights(self, words: list[str], length: int) -> dict[Gram, float]:
        counts = Counter(_grams(words, length))
        return {gram: count * math.log(self.photos / max(self.photos_with[gram], 1)) for gram, count in counts.items()}
