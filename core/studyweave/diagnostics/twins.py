"""Find the same patient in two studies, across platforms and without labels.

Within a study, genes are standardized and the samples whitened. That removes the platform, and shrinks
tissue type and subtype to the weight of any other direction, so what is left of a correlation between
samples of two studies is individual. Twins stand far outside the other pairs.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array, Collection, evenly, study_rows
from studyweave.data.result_tables import result_table
from studyweave.diagnostics.profiles import robust_spread, standardized
from studyweave.progress import track

PROFILE_GENES = 2000
_FEWEST_SHARED_GENES = 50
_FEWEST_SAMPLES = 4
# (least correlation, least robust z-score among the two studies' pairs). Few genes or samples widen the
# spread of unrelated pairs, so a high correlation needs less distance from them.
_TWIN_RULES = ((0.3, 11.0), (0.65, 6.0), (0.98, 0.0))
# Where half of a study has a mutual best match this far out, the overlap is beyond doubt and each match counts.
_Z_IN_AN_OVERLAP = 4.0
_NEARLY_ALL = 0.8
_PAIRS_TO_JUDGE_SPREAD = 5000


@frozen(eq=False)
class Twins:
    collection: Collection  # twins share a `group`, unless `same_samples`
    pairs: pd.DataFrame
    same_samples: bool  # declared, or nearly every sample is in every study


def link_twins(collection: Collection, declared_same: bool, profiles: dict[str, Array]) -> Twins:
    rows = study_rows(collection)
    if len(rows) < 2:
        return Twins(collection, result_table("duplicates"), declared_same)
    signatures = {name: _Signatures.of(values) for name, values in profiles.items()}
    found, all_shared = [], True
    for a, b in track(list(combinations(rows, 2)), "Looking for shared patients"):
        in_a, in_b, correlation, z = _match(signatures[a], signatures[b])
        found.append((rows[a].start + in_a, rows[b].start + in_b, correlation, z))
        all_shared &= all(
            len(set(own)) >= _NEARLY_ALL * len(profiles[s]) for own, s in ((in_a, a), (in_b, b))
        )
    first, second, correlation, z = map(np.concatenate, zip(*found, strict=True))
    study, sample = collection["study"].values, collection["sample"].values
    columns = study[first], sample[first], study[second], sample[second], correlation, z
    pairs = result_table("duplicates", zip(*columns, strict=True))
    if declared_same or all_shared or not len(pairs):
        return Twins(collection, pairs, declared_same or all_shared)
    patients = _merged(collection["group"].values, first, second)
    return Twins(collection.assign_coords(group=("sample", patients)), pairs, False)


@frozen(eq=False)
class _Signatures:
    values: Array
    squares: Array
    varies: Array

    @classmethod
    def of(cls, profile: Array) -> _Signatures:
        z = standardized(profile)
        varies = z.any(axis=0) & (len(z) >= _FEWEST_SAMPLES)
        if varies.any():
            is_wide = len(z) <= z.shape[1]
            variance, vectors = np.linalg.eigh(z @ z.T if is_wide else z.T @ z)
            # The weakest directions are noise, or differences between replicates: do not blow them up.
            floor = np.median(variance[variance > 1e-4 * variance[-1]])
            whiten = (vectors / np.sqrt(np.maximum(variance, floor))) @ vectors.T
            z = whiten @ z if is_wide else z @ whiten
        return cls(z, z * z, np.asarray(varies, np.float32))


def _match(a: _Signatures, b: _Signatures) -> tuple[Array, Array, Array, Array]:
    """Positions in both studies, correlation and z-score of each pair of twins."""
    if a.varies @ b.varies < _FEWEST_SHARED_GENES:
        return np.arange(0), np.arange(0), np.zeros(0), np.zeros(0)
    lengths = np.sqrt(np.outer(a.squares @ b.varies, b.squares @ a.varies))
    correlation = a.values @ b.values.T / np.maximum(lengths, 1e-12)
    spread = robust_spread(correlation.flat[evenly(correlation.size, _PAIRS_TO_JUDGE_SPREAD)])[1]
    is_twin = correlation >= min(max(least, least_z * spread) for least, least_z in _TWIN_RULES)
    best = correlation.argmax(axis=1)
    mutual = np.flatnonzero(correlation.argmax(axis=0)[best] == np.arange(len(best)))
    clear = mutual[correlation[mutual, best[mutual]] >= max(_Z_IN_AN_OVERLAP * spread, _TWIN_RULES[0][0])]
    if len(clear) >= max(min(correlation.shape) / 2, _FEWEST_SAMPLES):
        is_twin[clear, best[clear]] = True
    in_a, in_b = np.nonzero(is_twin)
    return in_a, in_b, correlation[is_twin].astype(float), correlation[is_twin].astype(float) / spread


def _merged(group: Array, first: Array, second: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = group.max() + 1
    links = coo_array((np.ones(len(first)), (group[first], group[second])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][group], np.intp)
