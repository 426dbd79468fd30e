"""Small collections for tests."""

import numpy as np
import pandas as pd

from studyweave.loading.merging.build import Study, build_collection


def collection_of(
    values,
    *,
    study=None,
    label=None,
    time=None,
    event=None,
    scale="log2",
    classes=None,
    group=None,
    sheet=None,
):
    """A collection from a samples-by-genes array. Rows keep their order if `study` is sorted."""
    values = np.asarray(values, float)
    frame = pd.DataFrame(
        values, [f"s{i:05}" for i in range(values.shape[0])], [f"g{j:05}" for j in range(values.shape[1])]
    )
    study = np.full(len(frame), "a") if study is None else np.asarray(study).astype(str)
    columns = {
        "label": None if label is None else np.asarray(label).astype(str),
        "time": time,
        "event": event,
    }

    def part(name):
        rows = study == name
        given = {key: np.asarray(column)[rows] for key, column in columns.items() if column is not None}
        own = None if sheet is None else pd.DataFrame(sheet)[rows].astype(str).reset_index(drop=True)
        return Study(str(name), frame[rows], scale, given, sheet=own)

    built = build_collection([part(name) for name in np.unique(study)], classes)
    return built if group is None else built.assign_coords(group=("sample", np.asarray(group)))
