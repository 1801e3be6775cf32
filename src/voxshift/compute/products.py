"""Sums of large matrix products.

An extractor's statistics are gigabytes, but a shard's share of them is a product of two thin matrices. So a shard hands
over the two factors, and they are multiplied straight into the one total, which stays on the device.
"""

from dataclasses import dataclass

import numpy as np

from voxshift.compute.arrays import Array, Floats, blocks, get, namespace
from voxshift.compute.parallel import each

_TILE = 1024  # rows and columns of the total that are updated at a time, while they are in the cache


@dataclass(frozen=True, eq=False)
class Product:
    """left.T @ right in float32, or just `right` once it has been multiplied out."""

    left: Array | None
    right: Array

    def added_to(self, total: "Product | None") -> "Product":
        """`total` is changed in place."""
        xp = namespace(self.right)
        if total is None:
            shape = ((self.right.shape[0] if self.left is None else self.left.shape[1]), self.right.shape[1])
            total = Product(None, xp.zeros(shape, dtype=xp.float32, device=self.right.device))
        if self.left is None or xp is not np:
            total.right[...] += self.right if self.left is None else self.left.T @ self.right
            return total
        left, sums = self.left, total.right

        def add_tile(tile: tuple[slice, slice]) -> None:
            sums[tile] += left[:, tile[0]].T @ self.right[:, tile[1]]

        tiles = [(rows, columns) for rows in blocks(len(sums), 2 * _TILE) for columns in blocks(sums.shape[1], _TILE)]
        list(each(add_tile, tiles))
        return total

    @property
    def value(self) -> Floats:
        return get((self if self.left is None else self.added_to(None)).right)
