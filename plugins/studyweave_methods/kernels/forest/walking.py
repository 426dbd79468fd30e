"""Take many samples down many trees."""

from studyweave.api import Array
from studyweave_methods.kernels.jit import bare_kernel


@bare_kernel
def walk_trees(
    roots: Array, codes: Array, children: Array, limits: Array, values: Array, votes: Array
) -> None:
    for root in roots:
        for sample in range(len(values)):
            node = root
            while codes[node] >= 0:
                node = children[node] + (values[sample, codes[node]] > limits[node])
            votes[sample, -1 - codes[node]] += 1
