"""Whether a new sample looks like the training data. Each sample is judged alone."""

import hashlib

import numpy as np

from studyweave.data.collection import Array, Collection, class_codes, evenly, matrix, study_rows
from studyweave.diagnostics.profiles import moments, row_medians
from studyweave.pipeline.model import Model, Scored
from studyweave.pipeline.train import Trained
from studyweave.plugin.contracts import State, make_state

_PROFILE_GENES = 500
_FEWEST_PROFILE_GENES = 100
_PROFILE_SAMPLES = 100
# Two-colour ratios have no typical profile, so after such a study no profile is strange.
_LEAST_TYPICAL_CORRELATION = 0.5
# Another platform's samples keep about 0.6 of a study's own correlation; scrambled ids or Ct keep none.
_SHARE_OF_TYPICAL_CORRELATION = 0.3
# A sample is unusual if its distance to the nearest class is over this many times the largest in training.
_BEYOND_FARTHEST = 1.5
_FEWEST_IDENTIFYING_GENES = 8


def describe_training(trained: Trained, training: Collection) -> State:
    """Typical profiles, the panel's range, and a digest of each sample. No sample's values are kept."""
    model = trained.model
    columns = training.indexes["gene"].get_indexer(model.genes)
    coverage = training["measured"].values[:, columns].sum(axis=0)
    common = np.flatnonzero(coverage == coverage.max())
    genes = common[evenly(len(common), _PROFILE_GENES)]
    profiles, typical = [], []
    for rows in study_rows(training).values():
        values = matrix(training)[
            np.ix_(rows.start + evenly(rows.stop - rows.start, _PROFILE_SAMPLES), columns[genes])
        ]
        ranks = np.array([_ranks(row) for row in values])
        profiles.append(moments(ranks)[0])
        typical.append(np.median([_likeness(row, profiles[-1][None])[0] for row in ranks]))
    panel = _comparable(model, matrix(trained.ranking.panel_values(model.panel)))
    codes = class_codes(training)
    centres = np.array([moments(panel[codes == code])[0] for code in np.unique(codes)])
    spread = moments(panel)[1]
    return make_state(
        profile_genes=("profile_gene", genes),
        profiles=(("study", "profile_gene"), np.array(profiles)),
        typical=("study", np.array(typical)),
        centres=(("centre", "panel_gene"), centres),
        spread=("panel_gene", spread),
        farthest=_distances(panel, centres, spread).max(),
        digests=("digest", np.sort(_digests(model, training))),
    )


def flag_unusual(model: Model, new: Collection, scored: Scored) -> list[str]:
    """A warning for each sample, empty if there is nothing to say."""
    warnings = [[gap_warning(model, count)] if count else [] for count in scored.n_gaps]
    for own, is_blank in zip(warnings, ~scored.is_called, strict=True):
        own += ["no call: too little of the panel was detected"] if is_blank else []
    if "training" in model.extras:
        known = {name: variable.values for name, variable in model.extras["training"].variables.items()}
        panel = _comparable(model, matrix(scored.panel))
        is_far = _distances(panel, known["centres"], known["spread"]) > _BEYOND_FARTHEST * known["farthest"]
        has_profile = known["typical"].min() >= _LEAST_TYPICAL_CORRELATION
        for own, row, far in zip(warnings, matrix(new)[:, known["profile_genes"]], is_far, strict=True):
            if has_profile and np.isfinite(row).sum() >= _FEWEST_PROFILE_GENES:
                likeness = _likeness(_ranks(row), known["profiles"])
                if (likeness < _SHARE_OF_TYPICAL_CORRELATION * known["typical"]).all():
                    own.append(f"unlike all training data (correlation {likeness.max():.2f} at best)")
            if far:
                own.append("panel values unlike all training data")
    return ["; ".join(own) for own in warnings]


def gap_warning(model: Model, n_gaps: int) -> str:
    return f"{n_gaps} of {len(model.panel)} panel values missing"


def seen_in_training(model: Model, new: Collection) -> Array:
    """Which samples have exactly a training sample's values."""
    digests = model.extras["training"]["digests"].values if "training" in model.extras else np.arange(0)
    return np.isin(_digests(model, new), digests)


def _digests(model: Model, samples: Collection) -> Array:
    more = model.genes[evenly(len(model.genes), max(_FEWEST_IDENTIFYING_GENES - len(model.panel), 0))]
    columns = samples.indexes["gene"].get_indexer([*model.panel, *more])
    values = np.nan_to_num(matrix(samples)[:, columns], nan=-1).astype("<f4")
    return np.frombuffer(b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in values), "<i8")


def _ranks(row: Array) -> Array:
    ordered = np.sort(row[np.isfinite(row)])
    middle = (np.searchsorted(ordered, row, "left") + np.searchsorted(ordered, row, "right")) / 2
    return np.where(np.isfinite(row), middle / max(len(ordered), 1), np.nan)


def _likeness(ranks: Array, profiles: Array) -> Array:
    """The correlation of one sample with each profile, over the genes that it has."""
    has = np.isfinite(ranks)
    if not has.any():
        return np.zeros(len(profiles))
    own = ranks[has] - ranks[has].mean()
    others = profiles[:, has] - profiles[:, has].mean(axis=1, keepdims=True)
    return np.asarray(others @ own / np.maximum(np.linalg.norm(own) * np.linalg.norm(others, axis=1), 1e-12))


def _comparable(model: Model, panel: Array) -> Array:
    """Without whole-array normalization a sample's overall level means nothing."""
    return panel if model.reads_array else panel - row_medians(panel)


def _distances(panel: Array, centres: Array, spread: Array) -> Array:
    """The root mean square z-score from the nearest class centre."""
    z = (panel[:, None, :] - centres) / np.where(spread > 0, spread, np.inf)
    mean_squares = np.nansum(z**2, axis=2) / np.maximum(np.isfinite(z).sum(axis=2), 1)
    return np.asarray(np.sqrt(mean_squares).min(axis=1))
