"""Plain Python, with small functions, strings and dicts. It gains nothing."""

import random
from collections import Counter


def word(generator):
    return "".join(generator.choice("abcde") for _ in range(4))


def signature(text):
    return "".join(sorted(text))


generator, counts = random.Random(1), Counter()
for _ in range(300_000):
    counts[signature(word(generator))] += 1

print(counts.most_common(3))
