from studyweave.data.collection import (
    Array as Array,
    Collection as Collection,
    class_codes as class_codes,
    class_names as class_names,
    follow_up as follow_up,
    gene_names as gene_names,
    matrix as matrix,
    outcome_of as outcome_of,
    sample_sheet as sample_sheet,
    study_codes as study_codes,
    study_rows as study_rows,
    take_samples as take_samples,
    with_values as with_values,
    without_outcomes as without_outcomes,
)
from studyweave.errors import (
    NoPanelError as NoPanelError,
    StudyweaveError as StudyweaveError,
    UnsuitableDataError as UnsuitableDataError,
    name_some as name_some,
    suggest as suggest,
)
from studyweave.evaluation.experiment import Experiment as Experiment
from studyweave.pipeline.fit import Ranking as Ranking
from studyweave.pipeline.folds import (
    Fold as Fold,
    held_out_studies as held_out_studies,
    stratified_folds as stratified_folds,
    study_fold as study_fold,
)
from studyweave.plugin.contracts import (
    Context as Context,
    Evaluator as Evaluator,
    Integrator as Integrator,
    Method as Method,
    Normalizer as Normalizer,
    Predictor as Predictor,
    Reader as Reader,
    Reading as Reading,
    Role as Role,
    Selection as Selection,
    Selector as Selector,
    State as State,
    Tables as Tables,
    make_state as make_state,
    rank_genes as rank_genes,
)
from studyweave.plugin.hooks import hookimpl as hookimpl
from studyweave.plugin.options import option as option
from studyweave.plugin.sklearn_selector import SklearnSelector as SklearnSelector
from studyweave.progress import announce as announce, track as track
