"""Read one study of a collection file."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from studyweave.errors import StudyweaveError
from studyweave.loading.collapse import Collapser
from studyweave.loading.collection_file.spec import CollectionSpec, StudySpec
from studyweave.loading.files import Files, table_of
from studyweave.loading.genes.names import GeneRules, Naming
from studyweave.loading.genes.probes import ProbeTable, find_genes
from studyweave.loading.geo import is_accession
from studyweave.loading.merging.build import MOST_FLOAT64_VALUES, Study
from studyweave.loading.merging.merge import Part, measured_genes
from studyweave.loading.orientation import orient
from studyweave.loading.samples.choice import annotations_of, average_replicates, choose_samples, patients_of
from studyweave.loading.samples.sheets import join_sheets
from studyweave.loading.scales import check_samples, store, study_scale
from studyweave.plugin.contracts import Reading


@frozen
class StudyReader:
    spec: CollectionSpec
    files: Files
    rules: GeneRules
    need_outcome: bool
    usual_gene: str | None
    known_genes: Collection[str]

    def read(self, study: StudySpec, n_values_so_far: int, notes: list[str]) -> Part:
        path = self.files.locate(study.expression, study.platform)
        reading = self.files.read(path, "expression")
        if study.platform and study.platform.upper() != reading.platform:
            raise StudyweaveError(f"{path} is not on the platform {study.platform}. Correct `platform`.")
        places = [self.files.locate(name, study.platform) for name in study.samples]
        sheets = [(place, self.files.read(place, "samples")) for place in places]
        named = [study.label, study.time, study.event, study.group, study.replicates, *self.spec.covariates]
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
        notes += reading.notes
        sheet = join_sheets(reading, path, sheets, notes)
        classes = self.spec.classes
        if not self.need_outcome and not sheets and not sheet.heading(study.time or study.label or ""):
            study, classes = evolve(study, label=None, time=None, event=None, group=None), ()

        values = table_of(reading, "expression").to_numpy().T
        naming = self._name_genes(study, reading, path)
        notes += naming.notes
        scale = study_scale(values, np.arange(len(values)), sheet.ids, study.scale, study.name, notes)
        chosen = choose_samples(study, classes, sheet, ~np.isnan(np.fmax.reduce(values, axis=1)), notes)
        part = Part(
            study.name,
            None,
            n_features,
            n_samples,
            scale,
            study.scale is None,
            chosen.n_without_outcome,
            len(values) - len(chosen.rows) - chosen.n_without_outcome,
            naming.dropped,
            chosen.other_labels,
            naming.numbered_by,
        )
        if not len(chosen.rows):
            return part

        rows, genes = chosen.rows, Collapser(naming.rows, naming.genes)
        is_large = n_values_so_far + len(rows) * len(genes.names) > MOST_FLOAT64_VALUES
        stored, scales = store(
            values, rows, genes, self.rules.collapse, scale, np.float32 if is_large else float
        )
        patients = patients_of(study, sheet)
        built = Study(
            study.name,
            measured_genes(pd.DataFrame(stored, sheet.ids[rows], genes.names, copy=False), study.name, notes),
            scales[0],
            group=None if patients is None else patients[rows],
            sheet=annotations_of(study, self.spec, sheet, notes).iloc[rows],
            **chosen.outcome,
        )
        if study.replicates:
            built = average_replicates(built, sheet.column(study.replicates, "replicates").iloc[rows], notes)
        return evolve(part, study=built)

    def _name_genes(self, study: StudySpec, reading: Reading, source: object) -> Naming:
        name = study.probes
        if name is None and is_accession(study.expression):
            name = reading.platform
        path = self.files.locate(name) if name else None
        probes = ProbeTable(table_of(self.files.read(path, "probes"), "probes"), path) if path else None
        return find_genes(
            reading,
            source,
            probes,
            self.rules,
            gene=study.gene,
            usual_gene=self.usual_gene,
            known_genes=self.known_genes,
        )
