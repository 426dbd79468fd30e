"""Read one study of a collection file."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from studyweave.errors import StudyweaveError
from studyweave.findings import Findings
from studyweave.loading.collapse import Collapser
from studyweave.loading.files import Files, table_of
from studyweave.loading.genes.names import GeneRules, Naming
from studyweave.loading.genes.probes import ProbeTable, find_genes
from studyweave.loading.geo import is_accession
from studyweave.loading.merging.build import MOST_FLOAT64_VALUES, Study
from studyweave.loading.merging.merge import Part, measured_genes
from studyweave.loading.merging.replicates import average_replicates
from studyweave.loading.orientation import orient
from studyweave.loading.samples.choice import annotations_of, choose_samples, patients_of
from studyweave.loading.samples.sheets import join_sheets
from studyweave.loading.scales import check_samples, store, study_scales
from studyweave.loading.spec import OUTCOME_KEYS, CollectionSpec, StudySpec
from studyweave.plugin.reader import Reading


@frozen
class StudyReader:
    spec: CollectionSpec
    files: Files
    rules: GeneRules
    need_outcome: bool
    usual_gene: str | None
    known_genes: Collection[str]
    is_for_model: bool  # then each sample infers its own scale, as it does in `predict`

    def read(self, study: StudySpec, n_values_so_far: int, findings: Findings) -> Part:
        path = self.files.locate(study.expression, study.platform)
        reading = self.files.read(path, "expression")
        if study.platform and study.platform.upper() != reading.platform:
            raise StudyweaveError(f"{path} is not on the platform {study.platform}. Correct `platform`.")
        places = [self.files.locate(name, study.platform) for name in study.samples]
        sheets = [(place, self.files.read(place, "samples")) for place in places]
        named = [*chain(*study.headings.values()), study.group, study.replicates, *self.spec.covariates]
        reading = orient(
            reading,
            path,
            samples_in=study.samples_in,
            sheets=[table_of(sheet, "samples") for _, sheet in sheets if not sheet.by_position],
            known_genes=self.known_genes,
            sample_columns=[name for name in (*named, *(rule.column for rule in study.keep)) if name],
        )
        n_features, n_samples = table_of(reading, "expression").shape
        reading = check_samples(reading, study.scale, path)
        findings.note(*reading.notes)
        sheet = join_sheets(reading, path, sheets, findings)
        classes = self.spec.classes
        is_described = sheets or any(sheet.heading(study.headings[key][0]) for key in study.outcome.columns)
        if not self.need_outcome and not is_described:
            unset: dict[str, Any] = dict.fromkeys([*OUTCOME_KEYS, "group"])
            study, classes = evolve(study, **unset), ()

        values = table_of(reading, "expression").to_numpy().T
        naming = self._name_genes(study, reading, path, findings)
        scale, own_scales = study_scales(
            values, np.arange(len(values)), sheet.ids, study.scale, study.name, findings
        )
        chosen = choose_samples(study, classes, sheet, ~np.isnan(np.fmax.reduce(values, axis=1)), findings)
        n_filtered = len(values) - len(chosen.rows) - chosen.n_without_outcome
        as_read = study.name, n_features, n_samples, scale, study.scale is None
        part = Part(*as_read, chosen.n_without_outcome, n_filtered)
        part = evolve(
            part, dropped=naming.dropped, other_labels=chosen.other_labels, numbered_by=naming.numbered_by
        )
        if not len(chosen.rows):
            return part

        rows, genes = chosen.rows, Collapser(naming.rows, naming.genes)
        dtype = np.float32 if n_values_so_far + len(rows) * len(genes.names) > MOST_FLOAT64_VALUES else float
        stored, scales = store(
            values, rows, genes, self.rules.collapse, study.scale if self.is_for_model else own_scales, dtype
        )
        measured = measured_genes(
            pd.DataFrame(stored, sheet.ids[rows], genes.names, copy=False), study.name, findings
        )
        patients = patients_of(study, sheet, rows)
        annotations = annotations_of(study, self.spec, sheet, findings)
        built = Study(study.name, measured, scales, chosen.outcome, patients, annotations.iloc[rows])
        if study.replicates:
            built = average_replicates(
                built, sheet.column(study.replicates, "replicates").iloc[rows], findings
            )
        return evolve(part, study=built)

    def _name_genes(self, study: StudySpec, reading: Reading, source: object, findings: Findings) -> Naming:
        name = study.probes
        if name is None and is_accession(study.expression):
            name = reading.platform
        probes = ProbeTable(*self.files.table(name, "probes")) if name else None
        return find_genes(
            reading, source, probes, self.rules, findings, study.gene, self.usual_gene, self.known_genes
        )
