"""Solving kernel ridge regression exactly."""

import numpy as np

from ticket_agent.base.text.encoder import Vectors
from ticket_agent.knowledge.triage.similarity import Known, Points


def solve(points: Points, noise: Vectors, targets: Vectors) -> Vectors:
    """The weights for which (kernel + noise on its diagonal) @ weights = targets.

    Cholesky by blocks of rows. LAPACK would want the whole square, which takes twice the memory and kernel time.
    """
    blocks = points.blocks()
    # For each block: the factor's rows left of the diagonal, and the inverse of its square on the diagonal.
    lefts: list[Vectors] = []
    inverses: list[Vectors] = []
    weights = targets.copy()
    for block in blocks:
        rows = Known(points[: block.stop]).compare(points[block]).kernel
        for above, left, inverse in zip(blocks, lefts, inverses, strict=False):
            rows[:, above] = (rows[:, above] - rows[:, : above.start] @ left.T) @ inverse.T
        left = rows[:, : block.start]
        square = rows[:, block] + np.diag(noise[block]) - left @ left.T
        lefts.append(left)
        inverses.append(np.linalg.inv(np.linalg.cholesky(square)))
        weights[block] = inverses[-1] @ (weights[block] - left @ weights[: block.start])
    for block, left, inverse in reversed(list(zip(blocks, lefts, inverses, strict=True))):
        weights[block] = inverse.T @ weights[block]
        weights[: block.start] -= left.T @ weights[block]
    return weights
