"""Choose a study's samples, and read their outcomes."""

from collections import Counter

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array
from studyweave.errors import count_of, name_some
from studyweave.findings import Findings
from studyweave.loading.samples.filters import apply_filter
from studyweave.loading.samples.joining import tissues_of
from studyweave.loading.samples.outcomes import read_labels, read_outcome
from studyweave.loading.samples.sheets import Sheet, numbers_in, value_key, without_gaps
from studyweave.loading.spec import CollectionSpec, StudySpec
from studyweave.tables.numbers import kind_of


@frozen(eq=False)
class Chosen:
    rows: Array  # positions among the matrix's samples
    outcome: dict[str, Array]  # its columns, for those rows
    n_without_outcome: int
    other_labels: tuple[str, ...] = ()  # found in the sheet, but not among `classes`


def choose_samples(
    study: StudySpec, classes: tuple[str, ...], sheet: Sheet, has_values: Array, findings: Findings
) -> Chosen:
    kept, labels, others = has_values.copy(), np.full(len(has_values), "", object), Counter[str]()
    if not kept.all():
        findings.note(
            f"{study.name}: samples without any value were left out: {name_some(sorted(sheet.ids[~kept]))}."
        )
    label_is_outcome = "label" in study.outcome.columns
    if study.label and (classes or label_is_outcome or any(condition.classes for condition in study.keep)):
        labels = read_labels(sheet.column(study.label, "label"), study.class_map, classes)
    if classes:
        # With another outcome the classes only filter, so a sample without one is filtered too.
        kept &= [label in classes or (not label and label_is_outcome) for label in labels]
        others.update(label for label in labels if label and label not in classes)
        if others:
            counts = name_some(f"{label} ({count})" for label, count in sorted(others.items()))
            findings.note(f"{study.name}: samples of other classes were left out: {counts}.")
    for condition in study.keep:
        kept = apply_filter(condition, sheet, labels, kept, findings)
    kept &= ~_normals_with_a_tumours_outcome(study, sheet, kept, findings)

    def columns(key: str) -> list[pd.Series]:
        return [sheet.column(heading, key) for heading in study.headings[key]]

    outcome, is_known = read_outcome(study.outcome, columns, kept, labels, study.event_map)
    rows = np.flatnonzero(kept)
    if not is_known.all():
        unknown = sorted(sheet.ids[rows[~is_known]])
        findings.note(
            f"{study.name}: left out {count_of(len(unknown), 'sample')} without an outcome: {name_some(unknown, 4)}."
        )
    return Chosen(rows[is_known], outcome, int((~is_known).sum()), tuple(sorted(others)))


def _normals_with_a_tumours_outcome(study: StudySpec, sheet: Sheet, kept: Array, findings: Findings) -> Array:
    """A table of patients describes their disease, and would give its outcome to their normal tissue too."""
    headings = [study.headings[key][0] for key in study.outcome.columns]
    tissues = np.where(kept, tissues_of(sheet), "")
    is_of_patients = headings and all(sheet.heading(name) in sheet.of_patients for name in headings)
    is_normal = np.isin(tissues, ["normal", "control"]) & bool(is_of_patients and "tumor" in tissues)
    if is_normal.any():
        findings.note(
            f"{study.name}: left out {count_of(is_normal.sum(), 'sample')} whose barcodes say normal tissue, since "
            f"the outcome is the patient's: {name_some(sorted(sheet.ids[is_normal]), 4)}."
        )
    return np.asarray(is_normal)


def patients_of(study: StudySpec, sheet: Sheet, rows: Array) -> Array | None:
    """The patient ids that the user named. None leaves them to be found in the sheet."""
    if not study.group:
        return None if study.group is None else np.full(len(rows), "", object)
    return np.array(list(map(value_key, without_gaps(sheet.column(study.group, "group")))), object)[rows]


def annotations_of(study: StudySpec, spec: CollectionSpec, sheet: Sheet, findings: Findings) -> pd.DataFrame:
    """The sheet, with each covariate under its stated name and its numbers written with decimal points."""
    frame = sheet.frame()
    for covariate in spec.covariates:
        heading = sheet.heading(covariate)
        if heading is None:
            findings.note(f"{study.name} has no column for the covariate {covariate!r}.")
            continue
        frame = frame.rename(columns={heading: covariate})
        column = sheet.column(covariate, "covariates")
        if {kind_of(cell) for cell in column} - {"gap"} == {"number"}:
            frame[covariate] = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers_in(column)]
    return frame
