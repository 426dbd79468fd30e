"""Published signatures, scored as they are on the samples that tested the panel."""

import numpy as np
import pandas as pd

from studyweave.data.collection import Array, Collection, Tables, matrix, study_rows
from studyweave.data.result_tables import result_table
from studyweave.data.scale import convert
from studyweave.errors import StudyweaveError, name_some
from studyweave.findings import Findings
from studyweave.outcomes import Outcome
from studyweave.stats.intervals import (
    NO_DISCRIMINATION,
    Z,
    combine_limits,
    paired_limits,
    spread_between_studies,
)
from studyweave.stats.sums import gene_sums


def check_signatures(signatures: pd.DataFrame, outcome: Outcome) -> None:
    """Beside each `signature`, `gene` and `weight`, the column `found` has the collection's name for the gene."""
    if len(outcome.classes) > 2 and not outcome.has_reference:
        raise StudyweaveError(
            "A signature is one score, so it can part only two classes, or disease from a control. List two under "
            "`classes`, or all with the reference first."
        )
    if signatures["found"].isna().all():
        raise StudyweaveError(
            f"No study has any gene of the signatures, such as {name_some(signatures['gene'], 4)}."
        )


def compare_signatures(
    signatures: pd.DataFrame, predictions: pd.DataFrame, collection: Collection, findings: Findings
) -> Tables:
    """Each signature in each tested study and over them all, with the panel's paired lead over it."""
    outcome, spans, rows = Outcome.of(collection), study_rows(collection), []
    metric, genes = outcome.discrimination_metric, pd.Index(signatures["found"].dropna().unique())
    listed = collection.isel(gene=collection.indexes["gene"].get_indexer(genes))
    for study, part in predictions.groupby("study"):
        own = listed.isel(sample=spans[study])
        own = own.isel(sample=pd.Index(own["sample"].values).get_indexer(part["sample"]))
        logs = convert(matrix(own), own["scale"].values, "log2").astype(float)
        panel, patient = (
            outcome.discrimination(part, outcome.ordering_score(part)),
            part["patient"].to_numpy(),
        )
        for name, members in signatures.groupby("signature", sort=False):
            score, has = _score(logs, genes.get_indexer(members["found"]), members["weight"].to_numpy())
            found, lead = (np.nan,) * 3, (np.nan,) * 4
            if has.any():
                estimate = outcome.discrimination(part, score)
                found, lead = (
                    (estimate.value, estimate.low, estimate.high),
                    paired_limits(panel, estimate, patient),
                )
            lacking = ", ".join(members["gene"][~has])
            rows.append((name, study, metric, *found, panel.value, *lead, len(part), has.sum(), lacking))
    table = result_table("signatures", rows)
    means = result_table(
        "signature_means", [_mean(*group) for group in table.groupby("signature", sort=False)]
    )
    _review(table, means, outcome, findings.on("signatures"))
    return {"signatures": table, "signature_means": means}


def _score(logs: Array, columns: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted sum, and which genes are in it. A gap counts as the gene's mean in the study."""
    sums = gene_sums(logs[:, columns])
    has = (columns >= 0) & (sums.count > 0)
    values = np.where(np.isnan(logs[:, columns]), sums.mean, logs[:, columns])
    return values[:, has] @ weights[has], has


def _mean(name: str, tests: pd.DataFrame) -> dict[str, object]:
    row: dict[str, object] = {"signature": name, "metric": tests["metric"].iloc[0]}
    tests = tests.dropna(subset=["value", "difference"])
    if tests.empty:
        return row | {"n_tests": 0}
    row |= zip(
        ("value", "low", "high"), combine_limits(*tests[["value", "low", "high"]].to_numpy().T), strict=True
    )
    lead, half = (
        tests["difference"].mean(),
        np.linalg.norm(tests["difference_high"] - tests["difference"]) / len(tests),
    )
    half = max(float(half), spread_between_studies(tests["difference"].to_numpy(), Z))
    row |= {"panel": tests["panel"].mean(), "n_tests": len(tests)}
    return row | {"difference": lead, "difference_low": lead - half, "difference_high": lead + half}


def _review(tests: pd.DataFrame, means: pd.DataFrame, outcome: Outcome, findings: Findings) -> None:
    findings.caution(
        "A published signature may have been found in these very studies. Its figures there are then optimistic, "
        "while the panel's are held out."
    )
    if len(backwards := means.loc[means["high"] < NO_DISCRIMINATION, "signature"]):
        wanted = " or ".join(outcome.classes[1:]) or "risk"
        findings.caution(
            f"{name_some(backwards)} runs backwards: it is scored as given, with a higher sum for {wanted}. "
            "Check its signs."
        )
    if len(short := tests[tests["lacking"] != ""]):
        listed = name_some(f"{row.signature} in {row.test}" for row in short.itertuples())
        findings.note(
            f"Signatures were scored without the genes that a study lacks: {listed}. signatures.tsv names them."
        )
