"""Look for what would spoil an analysis, and put it in words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array, Collection, gene_names, matrix, outcome_of, study_rows
from studyweave.data.scale import infer_scales
from studyweave.diagnostics.coexpression import gene_agreement
from studyweave.diagnostics.profiles import evenly, informative_genes, study_profiles
from studyweave.diagnostics.suspects import MISLABELLED, OUTLIER, suspect_samples
from studyweave.diagnostics.twins import PROFILE_GENES, Twins, link_twins
from studyweave.errors import name_some
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.plugin.contracts import Tables
from studyweave.results.results import Finding, Severity

_SAMPLES_TO_JUDGE_SCALE = 9
_GENES_TO_JUDGE_SCALE = 200
_MANY_MISSING = 0.05
_FEW_SHARED_GENES = 100
_STRONG_ASSOCIATION = 0.5
_FEW_EVENTS = 10


@frozen(eq=False)
class Examination:
    collection: Collection  # with twins joined in `group`
    tables: Tables
    findings: list[Finding]
    same_samples: bool


def examine(loaded: LoadedStudies, *, with_coexpression: bool = False) -> Examination:
    collection = loaded.collection
    profiles = study_profiles(collection, informative_genes(collection, PROFILE_GENES))
    twins = link_twins(collection, loaded.same_samples, profiles)
    studies = study_table(loaded)
    tables = {
        "studies": studies,
        "duplicates": twins.pairs,
        "suspects": suspect_samples(collection, profiles),
    }
    findings = [
        *_twin_findings(twins, loaded.same_samples),
        *_scale_findings(collection),
        *_gene_findings(collection, studies),
        *_suspect_findings(tables["suspects"]),
    ]
    if len(loaded.dropped):
        tables["dropped_features"] = loaded.dropped
    if outcome_of(collection) != "none":
        tables["classes"] = outcome_counts(collection)
        judge = _class_findings if outcome_of(collection) == "classes" else _event_findings
        findings += judge(tables["classes"].pivot(index="study", columns="class", values="n"))
    if with_coexpression and len(profiles) > 1:
        tables["gene_overlap"] = _gene_overlap(collection)
        tables["gene_agreement"] = gene_agreement(collection)
        findings += _agreement_findings(tables["gene_agreement"])
    return Examination(twins.collection, tables, findings, twins.same_samples)


def study_table(loaded: LoadedStudies) -> pd.DataFrame:
    collection, rows = loaded.collection, study_rows(loaded.collection)
    measured, values = collection["measured"].values, matrix(collection)
    sizes, n_genes = np.array([span.stop - span.start for span in rows.values()]), measured.sum(axis=1)
    observed = np.array([np.count_nonzero(np.isfinite(values[span])) for span in rows.values()])
    table = loaded.studies
    if table.empty:
        scales = [collection["scale"].values[span.start] for span in rows.values()]
        table = pd.DataFrame(
            {"study": list(rows), "n_features": n_genes, "n_samples": sizes, "scale": scales}
        )
        table = table.assign(n_genes=n_genes, n_used=sizes, n_genes_lost=n_genes - measured.all(axis=0).sum())
    lacked_by_one = measured.sum(axis=0) == len(measured) - 1
    own = pd.DataFrame({"study": list(rows), "missing_share": 1 - observed / np.maximum(sizes * n_genes, 1)})
    return table.merge(
        own.assign(n_genes_cost=(~measured & lacked_by_one).sum(axis=1)), on="study", how="left"
    )


def _gene_overlap(collection: Collection) -> pd.DataFrame:
    measured, names = collection["measured"].values.astype(np.float32), collection["platform"].values
    pairs = pd.MultiIndex.from_product([names, names], names=["study_a", "study_b"]).to_frame(index=False)
    return pairs.assign(n_genes=(measured @ measured.T).ravel().astype(int))


def outcome_counts(collection: Collection) -> pd.DataFrame:
    if outcome_of(collection) == "classes":
        outcome, order = collection["label"].values, collection.attrs["classes"]
    else:
        outcome, order = np.where(collection["event"].values, "event", "censored"), ["censored", "event"]
    counts = [
        (s, name, int((outcome[r] == name).sum()))
        for s, r in study_rows(collection).items()
        for name in order
    ]
    return pd.DataFrame(counts, columns=["study", "class", "n"])


def _twin_findings(twins: Twins, declared: bool) -> Iterator[Finding]:
    if twins.same_samples:
        why = (
            "The collection declares"
            if declared
            else "Nearly every sample has a twin in each other study, so"
        )
        text = (
            f"{why} the studies measure the same samples. Twins stay in training, and the figures show "
            "transfer between platforms, not to new patients."
        )
        yield Finding("caution" if declared else "serious", "shared patients", text)
    elif len(twins.pairs):
        counts = twins.pairs.groupby(["study_a", "study_b"]).size()
        listed = name_some(f"{count} between {a} and {b}" for (a, b), count in counts.items())
        text = (
            f"Some pairs of samples seem to be from one patient: {listed}. They are in duplicates.tsv. "
            "Validation keeps a tested sample's twins out of training."
        )
        yield Finding("serious", "shared patients", text)


def _scale_findings(collection: Collection) -> Iterator[Finding]:
    centred = []
    for name, rows in study_rows(collection).items():
        some: Array = matrix(collection)[rows.start + evenly(rows.stop - rows.start, _SAMPLES_TO_JUDGE_SCALE)]
        values, scale = some[np.isfinite(some)], collection["scale"].values[rows.start]
        if values.size < _GENES_TO_JUDGE_SCALE * len(some):
            continue
        looks_log = (infer_scales(some) == "log2").mean() > 0.5
        if scale == "log2" and not looks_log:
            text = f"{name} is taken as log2, yet its values reach {values.max():,.0f}. Check its `scale`."
            yield Finding("serious", "scale", text)
        elif scale == "linear" and looks_log and np.median(values) > 3:
            text = f"{name} is taken as linear, yet its values span as little as log values do. Check its `scale`."
            yield Finding("serious", "scale", text)
        elif scale == "log2" and (values < 0).mean() > 0.3 and abs(np.median(values)) < 0.5:
            centred.append(name)
    if 0 < len(centred) < len(collection["platform"]):
        text = (
            f"The values of {name_some(centred)} are centred on 0, like two-colour ratios, and the other studies' "
            "are not. Ratios and absolute levels transfer poorly to each other one sample at a time."
        )
        yield Finding("caution", "scale", text)


def _gene_findings(collection: Collection, studies: pd.DataFrame) -> Iterator[Finding]:
    gappy = studies[studies["missing_share"] > _MANY_MISSING]
    if len(gappy):
        listed = name_some(f"{row.missing_share:.0%} in {row.study}" for row in gappy.itertuples())
        yield Finding("caution", "missing values", f"Many values are missing: {listed}.")
    measured = collection["measured"].values
    shared, dearest = int(measured.all(axis=0).sum()), studies.loc[studies["n_genes_cost"].idxmax()]
    if shared == len(gene_names(collection)):
        return
    text = f"{shared:,} of {len(gene_names(collection)):,} genes are in every study."
    if dearest["n_genes_cost"]:
        text += f" {dearest['study']} costs most: without it there would be {shared + dearest['n_genes_cost']:,.0f}."
    severity: Severity = "caution" if dearest["n_genes_cost"] > shared else "note"
    is_few = shared < min(_FEW_SHARED_GENES, measured.sum(axis=1).min() / 2)
    yield Finding("serious" if is_few else severity, "genes", text)


def _class_findings(counts: pd.DataFrame) -> Iterator[Finding]:
    if min(counts.shape) < 2:
        return
    observed = counts.to_numpy(float)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    association = np.sqrt(
        ((observed - expected) ** 2 / expected).sum() / observed.sum() / (min(counts.shape) - 1)
    )
    is_mixed = (counts > 0).sum(axis=1) > 1
    isolated = counts.columns[(counts[is_mixed] == 0).all()]
    if len(isolated):
        text = (
            f"No study has {name_some(isolated)} beside another class, so class is confounded with study: "
            "a difference between labs would pass for a marker."
        )
        yield Finding("serious", "confounding", text)
    elif association > _STRONG_ASSOCIATION:
        text = f"Class is largely confounded with study (Cramér's V {association:.2f}). Lab effects can mimic markers."
        yield Finding("serious", "confounding", text)
    if not is_mixed.all():
        text = (
            f"With one class, {name_some(counts.index[~is_mixed])} can have no balanced accuracy or AUC. "
            "Plain accuracy stands in there in the mean balanced accuracy."
        )
        yield Finding("caution", "classes", text)


def _event_findings(counts: pd.DataFrame) -> Iterator[Finding]:
    if len(few := counts.index[counts["event"] < _FEW_EVENTS]):
        yield Finding("caution", "events", f"There are fewer than {_FEW_EVENTS} events in {name_some(few)}.")


def _suspect_findings(suspects: pd.DataFrame) -> Iterator[Finding]:
    wording = {OUTLIER: "Unlike the rest of their study", MISLABELLED: "Possibly mislabelled"}
    for problem, part in suspects.groupby("problem"):
        listed = name_some(f"{row.sample} ({row.study})" for row in part.itertuples())
        text = f"{wording[problem]}: {listed}. They are in suspects.tsv, and none is left out."
        yield Finding("serious" if problem == MISLABELLED else "caution", "samples", text)


def _agreement_findings(agreement: pd.DataFrame) -> Iterator[Finding]:
    disagreeing = agreement.loc[agreement["agreement"] < 0, "gene"]
    if len(disagreeing):
        share = len(disagreeing) / len(agreement)
        text = (
            f"The co-expression of {len(disagreeing):,} genes ({share:.0%}) disagrees between studies, worst "
            f"{name_some(disagreeing[:5])}. See gene_agreement.tsv."
        )
        if share > 0.4:
            text += " That is near the 50% of unrelated genes: check that the gene ids belong to their rows."
        yield Finding("serious" if share > 0.4 else "note", "co-expression", text)
