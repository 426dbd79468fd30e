"""Merge studies into one matrix for other tools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from studyweave.data.collection import VARIABLES, Collection, matrix, outcome_of
from studyweave.loading.merging.export import matrix_writer, write_matrix
from studyweave.loading.merging.studies import SETTINGS
from studyweave.pipeline.fit import candidate_genes, prepare
from studyweave.pipeline.recipe import Choices, build_recipe, check_options_used, check_outcome
from studyweave.pipeline.stage import Stage
from studyweave.pipeline.steps import Setting, fill_gaps, on_one_scale
from studyweave.results.files import check_file_writable, write_file
from studyweave.workflows.common import Studies, check_seed_and_jobs, open_studies
from studyweave.workflows.target import restrict_to_target


def integrate(
    studies: Studies,
    out: str | Path | None = None,
    *,
    recipe: str | Path | None = None,
    normalizers: Sequence[str] = (),
    integrator: str | None = None,
    options: Mapping[str, object] | None = None,
    keep_gaps: bool = False,
    target: str | Path | None = None,
    target_probes: str | Path | None = None,
    target_gene: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Collection:
    """The studies after a recipe's normalizers and integrator, on the genes that all of them measure.

    `keep_gaps` also keeps the genes that some studies lack, and leaves missing values unfilled.
    Methods named without a recipe run alone. The suffix of `out` gives its format. The result's
    `attrs["notes"]` says what was read and lost.
    """
    jobs = check_seed_and_jobs(seed, jobs)
    if out is not None:
        matrix_writer(Path(out))
        check_file_writable(Path(out), "integrate")
    loaded = restrict_to_target(open_studies(studies, need_outcome=False), target, target_probes, target_gene)
    outcome = outcome_of(loaded.collection)
    choices = Choices(recipe or "default", normalizers, integrator, options=options or {})
    steps = build_recipe(choices, outcome, check=False).merging
    if recipe is None and (normalizers or integrator):
        steps = tuple(step for step in steps if step.name in (*normalizers, integrator))
    check_options_used(choices.options, steps)
    check_outcome(steps, outcome)
    stage = Stage.of(loaded.collection)
    if not keep_gaps:
        stage = stage.take_genes(candidate_genes(stage.frame, accepts_gaps=False))
    setting = Setting(seed, jobs)
    stage = on_one_scale(prepare(steps, stage, setting)[1])
    if not keep_gaps and (n_gaps := int(np.count_nonzero(~np.isfinite(matrix(stage.collection()))))):
        stage = fill_gaps(stage)[0]
        setting.notes.append(f"{n_gaps:,} missing values were filled with their gene's mean in their study.")
    merged = stage.collection()
    merged = merged.drop_vars([name for name in merged.data_vars if name not in VARIABLES]).load()
    merged = merged.assign_attrs(settings={name: getattr(loaded, name) for name in SETTINGS})
    if out is not None:
        write_file(Path(out), "integrate", lambda path: write_matrix(merged, path))
    return merged.assign_attrs(notes=[*loaded.notes, *setting.notes], steps=[step.name for step in steps])
