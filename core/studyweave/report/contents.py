"""What each command's report holds, in order. A part whose table is missing is left out."""

from __future__ import annotations

from collections.abc import Callable

from attrs import frozen

from studyweave.report import figures, tables
from studyweave.report.sheet import Sheet
from studyweave.report.table import Table
from studyweave.results.results import Command, Results

Part = Callable[[Results], Sheet | Table]


@frozen
class Section:
    heading: str
    parts: tuple[Part, ...]


TITLES: dict[Command, str] = {
    "run": "Marker panel",
    "validate": "Validation of a saved model",
    "inspect": "Check of the studies",
    "compare": "Comparison of methods",
}

_VALIDATION = Section(
    "Validation",
    (
        figures.performance,
        tables.evaluators,
        tables.by_study,
        tables.skipped,
        figures.roc,
        figures.calibration,
        tables.confusion,
        figures.survival_by_risk,
        tables.risk_groups,
        figures.survival_by_column,
        figures.added_value,
    ),
)
_PANEL = Section(
    "Panel",
    (
        tables.panel,
        tables.study_weights,
        figures.panel_heat_map,
        figures.gene_effects,
        figures.stability,
        figures.error_by_size,
    ),
)
_FURTHER_TESTS = Section(
    "Further tests",
    (
        figures.train_by_test,
        figures.accuracy_boxes,
        figures.single_against_combined,
        tables.combination_genes,
        figures.class_mix,
        tables.paper_layout,
    ),
)
_LOOKS = (figures.pca, figures.clustering, figures.gene_scatter, figures.quantile_quantile)
_STUDIES = Section("Studies", (tables.studies, figures.study_sizes, tables.duplicates, tables.suspects))

CONTENTS: dict[Command, tuple[Section, ...]] = {
    "run": (_VALIDATION, _PANEL, _FURTHER_TESTS, Section("Integration", _LOOKS), _STUDIES),
    "validate": (_VALIDATION, Section("Panel", (tables.panel, figures.gene_effects)), _STUDIES),
    "inspect": (
        _STUDIES,
        Section("Genes", (figures.gene_overlap, figures.gene_agreement)),
        Section("Study effects", _LOOKS),
    ),
    "compare": (
        Section(
            "Ranking", (figures.leaderboard, tables.leaderboard, tables.nested, tables.failed, tables.skipped)
        ),
        Section("Consistency", (figures.pipelines_by_study, figures.accuracy_boxes, figures.class_mix)),
        Section("Integration and panels", (figures.batch_and_biology, figures.panel_overlap)),
        _STUDIES,
    ),
}
