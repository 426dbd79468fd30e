"""Read one study of a collection file."""

from itertools import chain
from typing import Any

import numpy as np
from attrs import evolve, frozen

from studyweave.data.collection import Array
from studyweave.data.result_tables import result_table
from studyweave.errors import name_some
from studyweave.findings import Findings
from studyweave.loading.expression import read_expression
from studyweave.loading.files import Files, table_of
from studyweave.loading.genes.names import GeneRules, Naming
from studyweave.loading.genes.probe_table import ProbeTable
from studyweave.loading.genes.probes import find_genes
from studyweave.loading.geo import has_probe_table, is_accession
from studyweave.loading.merging.build import MOST_FLOAT64_VALUES, Study
from studyweave.loading.merging.merge import Part, measured_genes
from studyweave.loading.merging.replicates import average_replicates
from studyweave.loading.raw.frozen import FrozenSummary
from studyweave.loading.raw.summary import MANY_OUTLIERS, OUTLIER_SHARE, ArrayReading, RawRules
from studyweave.loading.samples.choice import annotations_of, choose_samples, patients_of
from studyweave.loading.samples.joining import join_sheets
from studyweave.loading.spec import OUTCOME_KEYS, CollectionSpec, StudySpec
from studyweave.loading.values.collapse import Collapser
from studyweave.loading.values.orientation import orient
from studyweave.loading.values.scales import ScaleRules, known_scale, study_scales
from studyweave.loading.values.storing import one_column_per_sample, store
from studyweave.plugin.reader import Reading


@frozen
class StudyReader:
    spec: CollectionSpec
    files: Files
    rules: GeneRules
    need_outcome: bool
    usual_gene: str | None
    scale_rules: ScaleRules
    summaries: list[FrozenSummary] | None  # a saved model's, if the study is read for one

    def read(self, study: StudySpec, n_values_so_far: int, findings: Findings) -> Part:
        raw = RawRules(self.files.cdf(study.chip) if study.chip else None, study.summarizer, self.summaries)
        reading, path = read_expression(study.expression, self.files, study.platform, findings, raw)
        places = [self.files.locate(name, study.platform) for name in study.samples]
        sheets = [(place, self.files.read(place, "samples")) for place in places]
        named = [*chain(*study.headings.values()), study.group, study.replicates, *self.spec.covariates]
        reading = orient(
            reading,
            path,
            samples_in=study.samples_in,
            sheets=[table_of(sheet, "samples") for _, sheet in sheets if not sheet.by_position],
            known_genes=self.rules.model.genes,
            sample_columns=[name for name in (*named, *(rule.column for rule in study.keep)) if name],
        )
        n_features, n_samples = table_of(reading, "expression").shape
        stated = known_scale(reading, study.scale, path, self.scale_rules, findings)
        reading = one_column_per_sample(reading, stated, path)
        findings.note(*reading.notes)
        sheet = join_sheets(reading, path, sheets, findings)
        classes = self.spec.classes
        is_described = sheets or any(sheet.heading(study.headings[key][0]) for key in study.outcome.columns)
        if not self.need_outcome and not is_described:
            unset: dict[str, Any] = dict.fromkeys([*OUTCOME_KEYS, "group"])
            study, classes = evolve(study, **unset), ()

        frame = table_of(reading, "expression").T
        values = frame.to_numpy()
        naming = self._name_genes(study, evolve(reading, samples=sheet.frame()), path, findings)
        scale, own_scales = study_scales(
            frame, np.arange(len(values)), stated, study.name, self.scale_rules, findings
        )
        chosen = choose_samples(study, classes, sheet, ~np.isnan(np.fmax.reduce(values, axis=1)), findings)
        n_filtered = len(values) - len(chosen.rows) - chosen.n_without_outcome
        as_read = study.name, n_features, n_samples, scale, stated is None
        part = Part(*as_read, chosen.n_without_outcome, n_filtered)
        part = evolve(part, naming=naming, other_labels=chosen.other_labels)
        if isinstance(reading, ArrayReading):
            part = _with_arrays(part, reading, chosen.rows, findings)
        if not len(chosen.rows):
            return part

        rows, genes = chosen.rows, Collapser(naming.rows, naming.genes)
        dtype = np.float32 if n_values_so_far + len(rows) * len(genes.names) > MOST_FLOAT64_VALUES else float
        rule = "sum" if naming.adds_up else self.rules.collapse
        stored, scales, sizes = store(frame, rows, genes, rule, own_scales, self.scale_rules, dtype)
        measured = measured_genes(stored, study.name, findings)
        patients = patients_of(study, sheet, rows)
        annotations = annotations_of(study, self.spec, sheet, findings)
        built = Study(study.name, measured, scales, chosen.outcome, patients, annotations.iloc[rows], sizes)
        if study.replicates:
            built = average_replicates(
                built, sheet.column(study.replicates, "replicates").iloc[rows], findings
            )
        return evolve(part, study=built)

    def _name_genes(self, study: StudySpec, reading: Reading, source: object, findings: Findings) -> Naming:
        name = study.probes
        if name is None and is_accession(study.expression[0]) and reading.platform:
            if has_probe_table(self.files.locate(reading.platform)):
                name = reading.platform
            else:
                findings.note(
                    f"{study.name}: {reading.platform} has no probe table, so the matrix's ids name the genes."
                )
        probes = ProbeTable(*self.files.table(name, "probes")) if name else None
        return find_genes(reading, source, probes, self.rules, findings, study.gene, self.usual_gene)


def _with_arrays(part: Part, reading: ArrayReading, used: Array, findings: Findings) -> Part:
    ids, shares, summary = table_of(reading, "expression").columns, reading.outlier_shares, reading.summary
    is_used = np.isin(np.arange(len(ids)), used)
    if (is_poor := is_used & (shares >= MANY_OUTLIERS)).any():
        poor = name_some(
            f"{name} ({share:.0%})" for name, share in zip(ids[is_poor], shares[is_poor], strict=True)
        )
        findings.on("samples").caution(
            f"{part.name}: many probe sets are outliers on {poor}. To leave such arrays out, as Jiang et al. did, add "
            f'keep = [{{ column = "{OUTLIER_SHARE}", below = {MANY_OUTLIERS} }}] to the study.'
        )
    about = reading.chip.name, reading.summarizer.name
    table = result_table(
        "arrays", [(part.name, name, *about, *own) for name, *own in zip(ids, shares, is_used, strict=True)]
    )
    if summary and not summary.genes:
        summary = evolve(
            summary, digests=summary.digests[used], rows=part.naming.rows, genes=part.naming.genes
        )
        return evolve(part, arrays=table, summary=summary)
    return evolve(part, arrays=table)
