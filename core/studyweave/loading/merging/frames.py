"""DataFrames and AnnData, in and out. Gene names are used as given, but repeated ones are averaged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from studyweave.data.collection import Array, Collection, gene_names, matrix, sample_sheet
from studyweave.data.scale import InputScale
from studyweave.errors import StudyweaveError, name_some, suggest
from studyweave.findings import Findings
from studyweave.loading.collapse import Collapser
from studyweave.loading.merging.build import MOST_FLOAT64_VALUES, Study
from studyweave.loading.merging.merge import Part, measured_genes, merge_parts
from studyweave.loading.merging.studies import LoadedStudies
from studyweave.loading.samples.class_names import says_unknown
from studyweave.loading.samples.outcomes import read_outcome
from studyweave.loading.samples.sheets import value_key
from studyweave.loading.scales import check_scale, store, study_scales
from studyweave.outcomes import Outcome
from studyweave.tables.binary import distinct_sample_ids, import_anndata
from studyweave.tables.delimited import as_text, texts_of

_ONLY_STUDY = "study"


def studies_from_frames(
    X: Any,
    y: Any = None,
    *,
    study: Any = None,
    group: Any = None,
    time: Any = None,
    event: Any = None,
    scale: InputScale | None = None,
    classes: Sequence[object] | None = None,
    sheet: pd.DataFrame | None = None,
    covariates: Sequence[str] = (),
    time_unit: str | None = None,
    same_samples: bool = False,
) -> LoadedStudies:
    """Make studies from a table of samples by genes.

    Series and `sheet` are aligned with X by index, and anything else by position. Within a study, a gene
    that is all NaN counts as not measured, so `pandas.concat` of several studies is a valid X.

    Parameters
    ----------
    X : DataFrame or array
        Samples by genes. Columns of one name are averaged.
    y, study, group : array-like, optional
        Each sample's class, study and patient.
    time, event : array-like, optional
        Each sample's follow-up. With them, `y` and `classes` only filter.
    scale : {"linear", "log2", "counts", "ct"}, optional
        The scale of the values. It is inferred if not given, but never as Ct.
    classes : sequence, optional
        Keep only these classes. The first is the reference. By default a usual name for a control is.
    sheet : DataFrame, optional
        Further sample columns.
    covariates : sequence of str
        Those columns that the panel should add to.
    time_unit : str, optional
        The unit of `time`.
    same_samples : bool
        The studies measure the same samples on purpose.

    Returns
    -------
    LoadedStudies
        Any command takes it in place of a collection file.

    Examples
    --------
    >>> import pandas as pd
    >>> import studyweave
    >>> X = pd.DataFrame({"TP53": [7.1, 9.0], "ESR1": [8.2, 5.5]}, ["a", "b"])
    >>> studyweave.studies_from_frames(X, ["normal", "tumor"]).collection.attrs["classes"]
    ['normal', 'tumor']
    """
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    values = _numbers(frame)
    check_scale(values, scale, "X")
    ids = pd.Index(texts_of(frame.index), dtype=object)
    given = {"y": y, "study": study, "group": group, "time": time, "event": event}
    texts = {
        {"y": "label"}.get(name, name): pd.Series(
            texts_of(_aligned(column, frame.index, name)), ids, object, name=name
        )
        for name, column in given.items()
        if column is not None
    }
    if "event" in texts:
        texts["event"].attrs["heading"] = str(getattr(event, "name", ""))
    table = as_text(_aligned(sheet, frame.index, "sheet")) if sheet is not None else pd.DataFrame(index=ids)
    for covariate in set(covariates).difference(table.columns):
        raise StudyweaveError(
            f"The sheet has no covariate {covariate!r}. {suggest(covariate, table.columns)}"
        )
    wanted, outcome = None if classes is None else texts_of(classes), Outcome.given(texts)
    labels, is_wanted = np.asarray(texts.get("label", ()), object), np.ones(len(ids), bool)
    if wanted is None and "label" in texts:
        labels = np.where(list(map(says_unknown, labels)), "", labels)
    elif wanted is not None and "label" in texts:
        is_wanted = texts["label"].isin([*wanted, ""] if "label" in outcome.columns else wanted).to_numpy()
    studies = texts["study"].to_numpy() if "study" in texts else np.full(len(ids), _ONLY_STUDY, object)
    if "" in studies:
        raise StudyweaveError(f"These samples have no study: {name_some(ids[studies == ''])}.")

    genes = Collapser(range(frame.shape[1]), [str(name) for name in frame.columns])
    dtype = np.float32 if is_wanted.sum() * len(genes.names) > MOST_FLOAT64_VALUES else float
    parts, findings = [], Findings("reading")
    for name in sorted(set(studies)):
        own = studies == name
        columns, is_known = read_outcome(outcome, lambda key: [texts[key]], own & is_wanted, labels, {})
        rows, built = np.flatnonzero(own & is_wanted)[is_known], None
        found, own_scales = study_scales(values, np.flatnonzero(own), ids, scale, name, findings)
        if len(rows):
            stored, scales = store(values, rows, genes, "mean", own_scales, dtype)
            measured = measured_genes(
                pd.DataFrame(stored, ids[rows], genes.names, copy=False), name, findings
            )
            patients = texts["group"].map(value_key).to_numpy()[rows] if "group" in texts else None
            built = Study(name, measured, scales, columns, patients, table.iloc[rows])
        n_unknown, n_others = int((~is_known).sum()), int((own & ~is_wanted).sum())
        if n_unknown or n_others:
            findings.note(
                f"{name}: left out {n_unknown} samples without an outcome and {n_others} of other classes."
            )
        parts.append(
            Part(name, frame.shape[1], int(own.sum()), found, scale is None, n_unknown, n_others, built)
        )
    if not any(part.study for part in parts):
        raise StudyweaveError("No sample is left that has an outcome and one of the classes.")
    return merge_parts(
        parts, wanted, findings, covariates=tuple(covariates), time_unit=time_unit, same_samples=same_samples
    )


def _numbers(frame: pd.DataFrame) -> Array:
    if frame.empty:
        raise StudyweaveError("X has no samples or no genes.")
    kinds = {dtype.kind for dtype in set(frame.dtypes)}
    try:
        if kinds <= set("fiubO"):
            is_float32 = set(frame.dtypes) == {np.dtype(np.float32)}
            return np.asarray(frame.to_numpy() if is_float32 else frame.astype(float).to_numpy())
    except (TypeError, ValueError):
        pass
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "fiub"]
    raise StudyweaveError(
        f"X must hold only numbers, samples by genes. Drop the columns {name_some(others)}."
    )


def _aligned(column: Any, index: pd.Index, name: str) -> Any:
    if isinstance(column, pd.Series | pd.DataFrame) and not column.index.equals(index):
        absent = index[~index.isin(column.index)]
        if len(absent) or column.index.has_duplicates:
            problem = f"lacks {name_some(absent)}" if len(absent) else "repeats ids"
            raise StudyweaveError(
                f"{name} is matched to X by index, but it {problem}. Pass an array to match by position."
            )
        return column.reindex(index)
    if (name != "sheet" and np.ndim(column) != 1) or len(column) != len(index):
        raise StudyweaveError(
            f"{name} must have one value for each of X's {len(index)} rows, which are the samples."
        )
    return column


def studies_from_anndata(
    adata: Any,
    *,
    label: str | None = None,
    study: str | None = None,
    group: str | None = None,
    time: str | None = None,
    event: str | None = None,
    gene: str | None = None,
    layer: str | None = None,
    **options: Any,
) -> LoadedStudies:
    """Make studies from AnnData.

    Parameters
    ----------
    adata : AnnData
        Samples by genes.
    label, study, group, time, event : str, optional
        The columns of `obs` that hold these.
    gene : str, optional
        The column of `var` that names the genes, if its index does not.
    layer : str, optional
        The layer to read in place of X.
    **options
        Further arguments of `studies_from_frames`.

    Returns
    -------
    LoadedStudies
        Any command takes it in place of a collection file.

    Examples
    --------
    >>> import studyweave
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> adata = studyweave.to_anndata(studies)
    >>> len(studyweave.studies_from_anndata(adata, label="label", study="study").studies)
    3
    """

    def column(table: Any, name: str | None, what: str) -> Any:
        if name is not None and name not in table:
            raise StudyweaveError(f"The AnnData's {what} has no {name!r}. {suggest(name, map(str, table))}")
        return None if name is None else table[name]

    column(adata.layers, layer, "layers")
    frame = adata.to_df(layer)
    if gene is not None:
        names = np.array(texts_of(column(adata.var, gene, "var")), object)
        frame = frame.set_axis(names, axis=1).loc[:, names != ""]
    named = {"study": study, "group": group, "time": time, "event": event}
    columns = {key: column(adata.obs, name, "obs") for key, name in named.items()}
    return studies_from_frames(frame, column(adata.obs, label, "obs"), sheet=adata.obs, **columns, **options)


def to_frame(collection: Collection | LoadedStudies) -> pd.DataFrame:
    """Convert studies to a DataFrame.

    Parameters
    ----------
    collection : Collection or LoadedStudies
        The studies.

    Returns
    -------
    DataFrame
        Samples by genes, NaN where not measured. If ids clash between studies, all become ``study:id``.

    Examples
    --------
    >>> import studyweave
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> studyweave.to_frame(studies).index[0]
    'sim1-01'
    """
    collection = _dataset(collection)
    ids = pd.Index(distinct_sample_ids(collection), dtype=object, name="sample")
    return pd.DataFrame(
        matrix(collection), ids, pd.Index(gene_names(collection), dtype=object, name="gene"), copy=True
    )


def to_anndata(collection: Collection | LoadedStudies) -> Any:
    """Convert studies to AnnData. It needs the extra "anndata".

    Parameters
    ----------
    collection : Collection or LoadedStudies
        The studies.

    Returns
    -------
    AnnData
        The values are X. The sample sheets, study, scale, patient and outcome are in `obs`.

    Examples
    --------
    >>> import studyweave
    >>> studies = studyweave.simulate(3, 30, 200).collection
    >>> studyweave.to_anndata(studies).n_obs
    90
    """
    anndata, collection = import_anndata(), _dataset(collection)
    frame = to_frame(collection)
    own = {
        name: collection[name].values for name in ("study", "scale", "group", *Outcome.of(collection).columns)
    }
    # HDF5 reads a slash as a path, and AnnData keeps the index's name for itself.
    sheet = sample_sheet(collection).rename(columns=lambda name: name.replace("/", "_"))
    sheet = sheet.loc[:, ~sheet.columns.duplicated() & ~sheet.columns.isin(["sample", "_index", ".", *own])]
    obs = sheet.assign(**own).set_axis(frame.index)
    for name in [name for name, dtype in obs.dtypes.items() if dtype.kind == "O"]:
        order = (
            collection.attrs["classes"] if name == "label" and name in own else sorted(set(obs[name]) - {""})
        )
        categories = pd.Index(order, dtype=object)
        obs[name] = pd.Categorical.from_codes(categories.get_indexer(obs[name]), categories)
    return anndata.AnnData(frame.to_numpy(), obs, pd.DataFrame(index=frame.columns))


def _dataset(collection: Collection | LoadedStudies) -> Collection:
    return collection.collection if isinstance(collection, LoadedStudies) else collection
