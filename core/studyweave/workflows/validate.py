"""Score a saved model, unchanged, on later labelled studies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import evolve

from studyweave.data.collection import Collection, gene_names, matrix, study_rows
from studyweave.diagnostics.checks import stratum_counts
from studyweave.diagnostics.novelty import seen_in_training
from studyweave.errors import StudyweaveError, name_some
from studyweave.evaluation.evaluator import Evaluator
from studyweave.evaluation.experiment import with_truth
from studyweave.evaluation.fold_runs import with_first_column
from studyweave.evaluation.stability import effects_by_study
from studyweave.findings import Findings
from studyweave.outcomes import Outcome
from studyweave.pipeline.folds import Fold
from studyweave.pipeline.model import Model
from studyweave.pipeline.model_file import load_model
from studyweave.pipeline.recipe import Rules
from studyweave.plugin.options import configure
from studyweave.results.results import Results
from studyweave.workflows.performance import curve_columns, performance_tables
from studyweave.workflows.predict import call_study
from studyweave.workflows.preparation import Studies, prepare
from studyweave.workflows.saving import check_out, save


class _External(Evaluator):
    name = "external"
    tested_on = "On these studies"


def validate(
    model: str | Path | Model,
    studies: Studies,
    out: str | Path | None = None,
    *,
    prevalence: float | None = None,
    curves_by: Sequence[str] = (),
) -> Results:
    """Test a saved model, unchanged, on later labelled studies.

    Parameters
    ----------
    model : path or Model
        A model file, or the `model` of a run.
    studies : path, LoadedStudies or Collection
        A collection file, or studies in memory.
    out : path, optional
        The folder for the results. Without it nothing is written.
    prevalence : float, optional
        State probabilities and predictive values for this share of disease.
    curves_by : sequence of str
        Sample columns to draw survival curves by. The default is `stage`.

    Returns
    -------
    Results
        Its table `validation` has each study's metrics, with intervals by patient.

    Examples
    --------
    >>> import numpy as np
    >>> import studyweave
    >>> from studyweave import api
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> model = studyweave.run(api.take_samples(studies, np.arange(60)), genes=5).model
    >>> later = studyweave.validate(model, api.take_samples(studies, np.arange(60, 90)))
    >>> later["validation"]["test"].unique().tolist()
    ['sim3']
    """
    check_out(out, "validate")
    model = model if isinstance(model, Model) else load_model(model)
    if prevalence is not None:
        if not model.classes:
            raise StudyweaveError(f"A prevalence applies to classes, not to {model.outcome.name}.")
        configure(Rules, {"prevalence": prevalence}, "validate")
        model = evolve(model, decision=evolve(model.decision, prevalence=prevalence))
    prepared = prepare(studies, checks=False, model=model)
    collection, findings = _with_model_classes(prepared.collection, model), prepared.findings
    prepared = evolve(prepared, collection=collection, loaded=evolve(prepared.loaded, covariates=()))
    is_inferred, parts = prepared.loaded.studies.set_index("study")["scale_inferred"], []
    for listed, (study, rows) in zip(
        collection["measured"].values, study_rows(collection).items(), strict=True
    ):
        ids, scales = collection["sample"].values[rows], collection["scale"].values[rows]
        values = pd.DataFrame(matrix(collection)[rows][:, listed], ids, gene_names(collection)[listed])
        calls, new = call_study(
            model, values, scales, f"Study {study!r}", is_inferred[study], findings.on("method")
        )
        if n_seen := int(seen_in_training(model, new).sum()):
            findings.on("shared patients").serious(
                f"{n_seen} samples of {study} were in the model's training data, so its figures are optimistic."
            )
        fold = Fold(np.arange(0), np.arange(rows.start, rows.stop), "model")
        parts.append(with_truth(calls, collection, fold, len(model.panel)).assign(optimistic=n_seen > 0))
    called = _called(pd.concat(parts, ignore_index=True), model.outcome, findings.on("samples"))
    found = with_first_column({"predictions": called}, "evaluator", _External.name)
    tables = performance_tables(
        found, prepared, model.decision.prevalence, curve_columns(collection, curves_by)
    )
    tables |= {"panel": pd.DataFrame({"gene": model.panel}), "studies": prepared.loaded.studies}
    panel = collection[["expression"]].reindex(gene=list(model.panel))
    tables |= {"classes": stratum_counts(collection), "effects": effects_by_study(panel)}
    details = {"recipe": model.about.get("recipe"), "trained_on": model.about.get("studies", [])}
    details |= {"needs": model.needs, "prevalence": model.decision.prevalence}
    return save(prepared.results("validate", tables, details, methods=(_External(),)), out)


def _called(predictions: pd.DataFrame, outcome: Outcome, findings: Findings) -> pd.DataFrame:
    is_blank = predictions[outcome.call_columns[-1]].isna()
    if is_blank.all():
        raise StudyweaveError("No sample has enough of the panel for a call, so there is nothing to score.")
    if is_blank.any():
        findings.serious(
            f"{is_blank.sum()} of {len(is_blank)} samples got no call, as too little of the panel was detected. "
            f"The figures leave them out: {name_some(predictions['sample'][is_blank])}."
        )
    return predictions[~is_blank]


def _with_model_classes(collection: Collection, model: Model) -> Collection:
    outcome = Outcome.of(collection)
    if outcome.name != model.outcome.name:
        raise StudyweaveError(
            f"The model predicts {model.outcome.name}, and the studies have {outcome.name}."
        )
    unknown = [name for name in outcome.classes if name not in model.classes]
    if unknown:
        raise StudyweaveError(
            f"The studies have the classes {name_some(unknown)}, and the model knows only {name_some(model.classes)}. "
            "In the collection file, map them to the model's or leave them out of `classes`."
        )
    return collection.assign_attrs(classes=list(model.classes))
