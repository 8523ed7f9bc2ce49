"""Checks `pack` on twenty loads, and prints the bins that it used."""

import json
import math
import random

from pack import pack  # type: ignore[import-not-found]

CAPACITY = 100

rng = random.Random(0)
used = fewest = 0
for _ in range(20):
    sizes = [rng.randint(10, 70) for _ in range(120)]
    bins = pack(list(sizes), CAPACITY)
    if sorted(size for contents in bins for size in contents) != sorted(sizes):
        raise SystemExit("Items were lost or invented.")
    if max(map(sum, bins)) > CAPACITY:
        raise SystemExit("A bin is over its capacity.")
    used += len(bins)
    fewest += math.ceil(sum(sizes) / CAPACITY)
print(json.dumps({"score": used, "feedback": f"It used {used} bins. No packing can use fewer than {fewest}."}))
