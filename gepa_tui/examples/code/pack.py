"""Packs items into bins."""


# EVOLVE-BLOCK-START
def pack(sizes: list[int], capacity: int) -> list[list[int]]:
    bins: list[list[int]] = [[]]
    for size in sizes:
        if sum(bins[-1]) + size > capacity:
            bins.append([])
        bins[-1].append(size)
    return bins


# EVOLVE-BLOCK-END
