"""Choose a study's samples, read their outcomes, and average replicates."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from studyweave.data.collection import Array
from studyweave.errors import StudyweaveError, name_some
from studyweave.loading.collapse import Collapser
from studyweave.loading.collection_file.spec import CollectionSpec, StudySpec
from studyweave.loading.merging.build import Study
from studyweave.loading.samples.filters import apply_filter
from studyweave.loading.samples.outcomes import read_events, read_labels, read_times
from studyweave.loading.samples.sheets import Sheet, numbers_in, value_key, without_gaps
from studyweave.tables.names import counted
from studyweave.tables.numbers import kind_of


@frozen(eq=False)
class Chosen:
    rows: Array  # positions among the matrix's samples
    outcome: dict[str, Array]  # label, or time and event, for those rows
    n_without_outcome: int
    other_labels: tuple[str, ...] = ()  # found in the sheet, but not among `classes`


def choose_samples(
    study: StudySpec, classes: tuple[str, ...], sheet: Sheet, has_values: Array, notes: list[str]
) -> Chosen:
    kept, labels, others = has_values.copy(), np.full(len(has_values), "", object), Counter[str]()
    if not kept.all():
        notes.append(
            f"{study.name}: samples without any value were left out: {name_some(sorted(sheet.ids[~kept]))}."
        )
    if study.label and (classes or not study.time or any(condition.classes for condition in study.keep)):
        labels = read_labels(sheet.column(study.label, "label"), study.class_map, classes)
    if classes:
        # With a survival outcome the classes only filter, so a sample without one is filtered too.
        kept &= [label in classes or (not label and not study.time) for label in labels]
        others.update(label for label in labels if label and label not in classes)
        if others:
            counts = name_some(f"{label} ({count})" for label, count in sorted(others.items()))
            notes.append(f"{study.name}: samples of other classes were left out: {counts}.")
    for condition in study.keep:
        kept = apply_filter(condition, sheet, labels, kept, notes)

    outcome, is_known = {}, np.ones(kept.sum(), bool)
    if study.time and study.event:
        time = read_times(sheet.column(study.time, "time")[kept])
        # The whole column shows its coding: 1 alone does not reveal that the others are 2.
        event = read_events(sheet.column(study.event, "event"), study.event, study.event_map)[kept]
        outcome, is_known = {"time": time, "event": event}, ~np.isnan(time + event)
    elif study.label:
        outcome, is_known = {"label": labels[kept]}, labels[kept] != ""
    rows = np.flatnonzero(kept)
    if not is_known.all():
        unknown = sorted(sheet.ids[rows[~is_known]])
        notes.append(
            f"{study.name}: left out {counted(len(unknown), 'sample')} without an outcome: {name_some(unknown, 4)}."
        )
    known = {name: column[is_known] for name, column in outcome.items()}
    return Chosen(rows[is_known], known, int((~is_known).sum()), tuple(sorted(others)))


def patients_of(study: StudySpec, sheet: Sheet) -> Array | None:
    if not study.group:
        return None
    return np.array(list(map(value_key, without_gaps(sheet.column(study.group, "group")))), object)


def annotations_of(study: StudySpec, spec: CollectionSpec, sheet: Sheet, notes: list[str]) -> pd.DataFrame:
    """The sheet, with each covariate under its stated name and its numbers written with decimal points."""
    frame = sheet.frame()
    for covariate in spec.covariates:
        heading = sheet.heading(covariate)
        if heading is None:
            notes.append(f"{study.name} has no column for the covariate {covariate!r}.")
            continue
        frame = frame.rename(columns={heading: covariate})
        column = sheet.column(covariate, "covariates")
        if {kind_of(cell) for cell in column} - {"gap"} == {"number"}:
            frame[covariate] = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers_in(column)]
    return frame


def average_replicates(study: Study, column: pd.Series, notes: list[str]) -> Study:
    """One sample for each value of the column, named by it. A sample without a value stays as it is."""
    ids, cells = study.values.index.tolist(), without_gaps(column)
    if clash := next((own for own, cell in zip(ids, cells, strict=True) if not cell and own in cells), None):
        raise StudyweaveError(f"{column.name} names {clash!r}, but is empty for that sample. Fill it in.")
    names = np.array([cell or own for own, cell in zip(ids, cells, strict=True)], object)
    merge = Collapser(range(len(ids)), list(names))
    members = [np.flatnonzero(names == name) for name in merge.names]
    shared: dict[str, Any] = {}
    for field in ("label", "time", "event", "group"):
        if (values := getattr(study, field)) is not None:
            for name, rows in zip(merge.names, members, strict=True):
                if len({value_key(str(value)) for value in values[rows]}) > 1:
                    raise StudyweaveError(
                        f"{column.name}: the replicates of {name!r} ({name_some(column.index[rows])}) differ in "
                        f"their {field}. Replicates must be arrays of one sample; for patients use `group`."
                    )
            shared[field] = np.array([min(values[rows]) for rows in members], values.dtype)
    assert study.sheet is not None
    text = study.sheet.to_numpy(object)
    agreed = [np.where((text[rows] == text[rows[0]]).all(axis=0), text[rows[0]], "") for rows in members]
    if len(members) < len(ids):
        notes.append(f"{study.name}: {len(ids)} arrays were averaged into {len(members)} samples.")
    averaged = pd.DataFrame(merge(study.values.to_numpy().T).T, merge.names, study.values.columns)
    return evolve(
        study, values=averaged, sheet=pd.DataFrame(agreed, merge.names, study.sheet.columns), **shared
    )
