"""Score a saved model, unchanged, on later labelled studies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import evolve

from studyweave.data.collection import Collection, gene_names, matrix, outcome_of, study_rows
from studyweave.diagnostics.checks import outcome_counts, study_table
from studyweave.diagnostics.novelty import seen_in_training
from studyweave.errors import StudyweaveError, name_some
from studyweave.evaluation.experiment import with_truth
from studyweave.evaluation.stability import effects_by_study
from studyweave.pipeline.folds import Fold
from studyweave.pipeline.model import Model
from studyweave.pipeline.model_file import load_model
from studyweave.pipeline.recipe import Rules
from studyweave.plugin.options import configure
from studyweave.results.results import Finding, Results, findings_table
from studyweave.workflows.common import Studies, check_out, loading_findings, open_studies, record, save
from studyweave.workflows.predict import call_and_flag, check_scale_can_be_inferred, notes_on_calls
from studyweave.workflows.scoring import curve_columns, score_tests

_EVALUATOR = "external"


def validate(
    model: str | Path | Model,
    studies: Studies,
    out: str | Path | None = None,
    *,
    prevalence: float | None = None,
    curves_by: Sequence[str] = (),
) -> Results:
    """Test `model` on each of `studies`, with intervals by patient. Nothing is refitted."""
    check_out(out, "validate")
    model = model if isinstance(model, Model) else load_model(model)
    if prevalence is not None:
        if not model.classes:
            raise StudyweaveError("A prevalence applies to classes, not to survival.")
        configure(Rules, {"prevalence": prevalence}, "validate")
        model = evolve(model, decision=evolve(model.decision, prevalence=prevalence))
    loaded = evolve(open_studies(studies, model=model), covariates=())
    collection = _with_model_classes(loaded.collection, model)
    findings = loading_findings(loaded)
    inferred = {row["study"] for row in loaded.studies.to_dict("records") if row.get("scale_inferred")}
    parts, optimistic = [], []
    for listed, (study, rows) in zip(
        collection["measured"].values, study_rows(collection).items(), strict=True
    ):
        ids, source = collection["sample"].values[rows], f"Study {study!r}"
        values = pd.DataFrame(matrix(collection)[rows][:, listed], ids, gene_names(collection)[listed])
        new = model.stage_of(values, collection["scale"].values[rows], source)
        if study in inferred:
            check_scale_can_be_inferred(model, int(listed.sum()), source)
        fold = Fold(np.arange(0), np.arange(rows.start, rows.stop), "model")
        parts.append(with_truth(call_and_flag(model, new), collection, fold, len(model.panel)))
        notes = notes_on_calls(model, parts[-1], values.columns, source)
        findings += [Finding("caution", "method", text) for text in notes]
        if repeated := int(seen_in_training(model, new).sum()):
            text = f"{repeated} samples of {study} were in the model's training data, so its figures are optimistic."
            findings.append(Finding("serious", "shared patients", text))
            optimistic = [_EVALUATOR]
    predictions = pd.concat(parts, ignore_index=True)
    predictions.insert(0, "evaluator", _EVALUATOR)
    is_called = predictions["predicted" if model.classes else "risk"].notna()
    if not is_called.any():
        raise StudyweaveError("No sample has enough of the panel for a call, so there is nothing to score.")
    if not is_called.all():
        text = (
            f"{(~is_called).sum()} of {len(is_called)} samples got no call, as too little of the panel was detected. "
            f"The figures leave them out: {name_some(predictions.loc[~is_called, 'sample'])}."
        )
        findings.append(Finding("serious", "samples", text))
    columns = curve_columns(loaded, curves_by)
    tables = score_tests(
        {"predictions": predictions[is_called]},
        loaded,
        optimistic,
        model.decision.prevalence,
        columns,
        findings,
        model.classes,
    )
    tables |= {"panel": pd.DataFrame({"gene": model.panel}), "studies": study_table(loaded)}
    panel = collection[["expression"]].reindex(gene=list(model.panel))
    tables |= {"classes": outcome_counts(collection), "effects": effects_by_study(panel)}
    about = record(
        evolve(loaded, collection=collection),
        recipe=model.about.get("recipe"),
        trained_on=model.about.get("studies", []),
        needs=model.needs,
        prevalence=model.decision.prevalence,
    )
    return save(Results("validate", tables | {"findings": findings_table(findings)}, about), out)


def _with_model_classes(collection: Collection, model: Model) -> Collection:
    if outcome_of(collection) != model.outcome:
        raise StudyweaveError(
            f"The model predicts {model.outcome}, and the studies have {outcome_of(collection)}."
        )
    if not model.classes:
        return collection
    unknown = [name for name in collection.attrs["classes"] if name not in model.classes]
    if unknown:
        raise StudyweaveError(
            f"The studies have the classes {name_some(unknown)}, and the model knows only {name_some(model.classes)}. "
            "In the collection file, map them to the model's or leave them out of `classes`."
        )
    return collection.assign_attrs(classes=list(model.classes))
