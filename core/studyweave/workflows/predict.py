"""Apply a saved model to new samples."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from studyweave.data.scale import InputScale
from studyweave.diagnostics.novelty import flag_unusual, gap_warning
from studyweave.errors import StudyweaveError, name_some
from studyweave.loading.new_samples import load_new_samples
from studyweave.pipeline.model import Model
from studyweave.pipeline.model_file import load_model
from studyweave.pipeline.stage import Stage
from studyweave.results.files import check_file_writable, write_file
from studyweave.tables.write import write_table, write_workbook


def predict(
    model: str | Path | Model,
    file: str | Path,
    out: str | Path | None = None,
    *,
    probes: str | Path | None = None,
    gene: str | None = None,
    scale: InputScale | None = None,
) -> pd.DataFrame:
    """A row per sample of `file`, also written to `out`. Its `attrs["notes"]` holds what to know of them."""
    if out is not None:
        check_file_writable(Path(out), "predict")
    model = model if isinstance(model, Model) else load_model(model)
    new = load_new_samples(
        file,
        probes=probes,
        gene=gene,
        scale=scale,
        conventions=model.about.get("conventions"),
        known_genes=model.genes,
    )
    stage = model.stage_of(new.values, new.scales, str(file))
    if scale is None:
        check_scale_can_be_inferred(model, new.values.shape[1], str(file))
    calls = call_and_flag(model, stage)
    calls.insert(0, "sample", new.values.index)
    calls.attrs["notes"] = [*new.notes, *notes_on_calls(model, calls, new.values.columns, str(file))]
    if out is not None:
        write_file(Path(out), "predict", lambda path: _write_calls(calls, path))
    return calls


def _write_calls(calls: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".xlsx":
        write_workbook({"calls": calls}, path)
    else:
        write_table(calls, path, "," if path.suffix.lower() == ".csv" else "\t")


def call_and_flag(model: Model, new: Stage) -> pd.DataFrame:
    """Calls, empty where there can be none, and a `warning` for each sample that is unlike the training data."""
    transformed = model.transformed(new)
    calls = model.call(transformed)
    calls.loc[model.cannot_call(new)] = np.nan
    return calls.assign(warning=flag_unusual(model, new, transformed))


def check_scale_can_be_inferred(model: Model, n_genes: int, source: str) -> None:
    if model.is_panel_sized(n_genes):
        raise StudyweaveError(
            f"{source} holds only {n_genes} genes, too few to infer its scale, and Ct values look like log2 but run "
            "backwards. Say which it is (ct, log2, linear or counts) with --scale, or `scale` in a collection file."
        )


def notes_on_calls(model: Model, calls: pd.DataFrame, listed: pd.Index, source: str) -> list[str]:
    """What to know of the calls for one file or study, which lists these genes."""
    notes = model.check_genes(listed, source) + [step.caution for step in model.steps if step.caution]
    if model.needs != "sample":
        notes.append(
            "This model reads the whole cohort, so each call depends on the other samples given with it."
        )
    said_above = gap_warning(model, len(set(model.panel).difference(listed)))
    flagged = calls.loc[~calls["warning"].isin(["", said_above]), "sample"]
    if len(flagged):
        notes.append(f"Distrust the results for {name_some(flagged)}: see the column `warning`.")
    return notes
