"""Run a pooler over the studies, and lay its results out as tables."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from attrs import astuple, evolve, fields
from joblib import Parallel, delayed

from studyweave.data.collection import Array, Tables
from studyweave.data.result_tables import result_table
from studyweave.differential.designs import Study
from studyweave.errors import StudyweaveError, UnsuitableDataError, name_some
from studyweave.findings import Findings
from studyweave.plugin.pooler import PooledEffects, Pooler, StudyEffects
from studyweave.stats.intervals import Z
from studyweave.stats.multiplicity import false_discovery_rates

_FEWEST_GENES_TO_COMPARE, _FEWEST_GENES_OF_AN_ARRAY = 20, 500
_MOST_SHARE_ONE_WAY, _CLEAR_CORRELATION = 0.8, 0.1


def pooled_tables(
    studies: Sequence[Study], genes: Array, pooler: Pooler, jobs: int, findings: Findings
) -> Tables:
    """`genes` names the collection's columns."""
    stacked = np.full((len(fields(StudyEffects)), len(studies), len(genes)), np.nan)
    fits = Parallel(jobs, require="sharedmem")(
        delayed(_estimate)(study, pooler, stacked[:, at]) for at, study in enumerate(studies)
    )
    findings.made.extend(finding for _, own in fits for finding in own.made)
    designs = result_table("designs", (row for row, _ in fits))
    designs = designs.astype(dict.fromkeys(["n", "n_cases", "n_pairs", "n_genes"], "Int64"))
    is_used = designs["reason"].isna().to_numpy()
    reasons = [f"{row.study} is left out, since {row.reason}." for row in designs[~is_used].itertuples()]
    if not is_used.any():
        raise StudyweaveError(f"No study can estimate an effect. {' '.join(reasons[:8])}")
    findings.on("design").caution(*reasons)

    is_estimated, names = np.isfinite(stacked[0]).any(axis=0), designs["study"].to_numpy()[is_used]
    if not is_used.all():
        stacked = stacked[:, is_used]
    effects = StudyEffects(*(stacked if is_estimated.all() else stacked.compress(is_estimated, axis=2)))
    pooled = pooler.pool(effects)
    if len(names) == 1:
        pooled = evolve(pooled, statistic=effects.statistic[0], p_value=effects.p_value[0])
    elif pooled.caution:
        findings.on("method").caution(pooled.caution)
    order, genes = np.lexsort([-np.abs(pooled.statistic), pooled.p_value]), genes[is_estimated]
    tables = {
        "genes": _gene_table(pooled, effects, genes, names).iloc[order].reset_index(drop=True),
        "effects": _effect_table(effects, genes, names, order),
        "designs": designs,
        "study_agreement": _agreement(effects, names),
    }
    tables["genes"].insert(1, "rank", np.arange(1, len(genes) + 1))
    _review(names, tables["study_agreement"], findings.on("studies"))
    return tables


def _estimate(study: Study, pooler: Pooler, out: Array) -> tuple[dict[str, object], Findings]:
    findings = Findings("design")
    try:
        design, adjusted_for = study.design(findings)
        effects = pooler.estimate(design)
    except UnsuitableDataError as error:
        return {"study": study.name, "reason": str(error)}, findings
    if not (n_genes := np.isfinite(effects.effect).sum()):
        return {"study": study.name, "reason": "none of its genes has an estimate"}, findings
    if unused := [name for name in study.columns if name not in adjusted_for]:
        findings.note(
            f"{study.name} is not adjusted for {name_some(unused)}: it is constant or mostly missing there."
        )
    share = max((effects.effect > 0).sum(), (effects.effect < 0).sum()) / n_genes
    if share > _MOST_SHARE_ONE_WAY and n_genes >= _FEWEST_GENES_OF_AN_ARRAY:
        findings.caution(
            f"In {study.name}, {share:.0%} of all genes move the same way, so its samples seem to differ in overall "
            "level. --centre-samples removes that."
        )
    out[:, study.genes] = astuple(effects, recurse=False)
    row = {"study": study.name, "n": len(design.is_case), "n_cases": design.is_case.sum(), "n_genes": n_genes}
    row |= {"n_pairs": design.pairs.shape[1], "basis": "counts" if design.is_counts else "log2"}
    return row | {"adjusted_for": ", ".join(adjusted_for)}, findings


def _gene_table(pooled: PooledEffects, studies: StudyEffects, genes: Array, names: Array) -> pd.DataFrame:
    half, n_studies = Z * pooled.se, np.isfinite(studies.effect).sum(axis=0)
    reach = np.where(n_studies > 1, Z * np.sqrt(np.square(pooled.se) + pooled.tau2), np.nan)
    weights = np.nan_to_num(1 / (studies.variance + pooled.tau2))
    fold_changes = np.where(weights > 0, studies.log_fold_change, 0)
    return pd.DataFrame(
        {
            "gene": genes,
            "effect": pooled.effect,
            "se": pooled.se,
            "low": pooled.effect - half,
            "high": pooled.effect + half,
            "prediction_low": pooled.effect - reach,
            "prediction_high": pooled.effect + reach,
            "log_fold_change": (weights * fold_changes).sum(axis=0) / weights.sum(axis=0),
            "statistic": pooled.statistic,
            "p_value": pooled.p_value,
            "fdr": false_discovery_rates(pooled.p_value),
            "tau2": pooled.tau2,
            "i2": pooled.i2,
            "n_studies": n_studies,
            "n_agreeing": (studies.effect * pooled.effect > 0).sum(axis=0),
            "worst_p_value": pooled.worst_p_value,
            "worst_without": np.append(names, "")[pooled.worst_without],
        }
    )


def _effect_table(studies: StudyEffects, genes: Array, names: Array, order: Array) -> pd.DataFrame:
    ranks, rows = np.nonzero(np.isfinite(studies.effect).T[order])
    at = rows * len(genes) + order[ranks]
    effect, se = studies.effect.take(at), np.sqrt(studies.variance.take(at))
    columns = {"gene": genes[order[ranks]], "study": names[rows], "effect": effect, "se": se}
    columns |= {"low": effect - Z * se, "high": effect + Z * se}
    columns |= {name: getattr(studies, name).take(at) for name in ("log_fold_change", "statistic", "p_value")}
    return pd.DataFrame(columns, copy=False)


def _agreement(studies: StudyEffects, names: Array) -> pd.DataFrame:
    """Pearson's correlation of each two studies' effects, on the genes that both have."""
    seen, effects = np.isfinite(studies.effect).astype(float), np.nan_to_num(studies.effect)
    counts, totals, squares = seen @ seen.T, effects @ seen.T, np.square(effects) @ seen.T
    size = np.where(counts >= _FEWEST_GENES_TO_COMPARE, counts, np.nan)
    spreads = np.sqrt(squares - np.square(totals) / size)
    correlations = (effects @ effects.T - totals * totals.T / size) / (spreads * spreads.T)
    pairs = combinations(range(len(names)), 2)
    return result_table(
        "study_agreement", ((names[a], names[b], int(counts[a, b]), correlations[a, b]) for a, b in pairs)
    )


def _review(names: Array, agreement: pd.DataFrame, findings: Findings) -> None:
    if len(names) == 1:
        findings.caution("One study says nothing about another lab. The p-values are its own.")
    elif len(names) <= 3:
        findings.caution(
            f"{len(names)} studies cannot show how much one gene's effect varies between labs, so its tau2, i2 and "
            "prediction interval are rough, and a bias that the studies share passes for an effect."
        )
    both = agreement.melt(["correlation", "n_genes"], value_name="study").groupby("study")
    means, most_shared = both["correlation"].mean(), both["n_genes"].max()
    if len(apart := most_shared.index[most_shared == 0]):
        findings.serious(
            f"No other study has any gene of {name_some(apart)}. Check the ids and probe tables."
        )
    if len(opposed := means.index[means < -np.maximum(3 / np.sqrt(most_shared), _CLEAR_CORRELATION)]):
        findings.caution(f"The effects of {name_some(opposed)} run against the others'. Check the labels.")
    elif (usual := means.dropna().median()) > _CLEAR_CORRELATION and len(
        odd := means.index[means < usual / 3]
    ):
        findings.caution(f"The effects of {name_some(odd)} have little in common with the other studies'.")
