"""Join the samples of one patient, by their values and by their ids, so that no fold parts them."""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from studyweave.data.collection import Array, Collection, study_rows
from studyweave.data.result_tables import result_table
from studyweave.diagnostics.repeats import twins_within
from studyweave.diagnostics.twins import Pairs, Signatures, are_alike, twins_between
from studyweave.errors import name_some
from studyweave.findings import Findings
from studyweave.progress import track

# A running number, perhaps after a word or a few letters, or mere initials. Any lab may have given such an id.
_SERIAL = re.compile(r"(?P<word>[a-z]*)[-_ #.]*(?P<number>\d*)[a-z]?")
_FIRST_TELLING_NUMBER = 1000


def link_patients(
    collection: Collection, same_samples: bool, profiles: dict[str, Array], findings: Findings
) -> tuple[Collection, pd.DataFrame]:
    """The samples with one `group` for each patient, and the table `duplicates`.

    With `same_samples`, nothing is joined between studies.
    """
    rows, group, study = study_rows(collection), collection["group"].values, collection["study"].values
    ids = collection["patient_id"].values if "patient_id" in collection.variables else np.full(len(group), "")
    found, by_id = [_placed(twins_within(profiles[name]), span, span) for name, span in rows.items()], []
    signatures = {name: Signatures.of(profiles[name]) for name in rows if len(rows) > 1}
    for a, b in track(list(combinations(rows, 2)), "Looking for shared patients"):
        correlation = signatures[a].correlate(signatures[b])
        found.append(_placed(twins_between(correlation), rows[a], rows[b]))
        if not same_samples and len(pairs := _same_ids(ids[rows[a]], ids[rows[b]], correlation)):
            by_id.append(pairs + np.array([rows[a].start, rows[b].start]))
            shared = np.unique(ids[by_id[-1][:, 0]])
            findings.serious(
                f"{a} and {b} share {len(shared)} patients, by their ids: {name_some(shared, 4)}. Validation keeps "
                "a tested patient out of training."
            )
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    first, second, correlation, z = (column[group[columns[0]] != group[columns[1]]] for column in columns)
    sample = collection["sample"].values
    table = result_table(
        "duplicates",
        zip(study[first], sample[first], study[second], sample[second], correlation, z, strict=True),
    )
    _review(table, same_samples, findings)
    twins = np.column_stack([first, second])[(study[first] == study[second]) | (not same_samples)]
    if len(links := np.concatenate([twins, *by_id])):
        collection = collection.assign_coords(group=("sample", _merged(group, *links.T)))
    return collection, table


def _placed(pairs: Pairs, first: slice, second: slice) -> Pairs:
    return pairs[0] + first.start, pairs[1] + second.start, pairs[2], pairs[3]


def _same_ids(first: Array, second: Array, correlation: Array | None) -> Array:
    """The positions of one pair of samples for each patient of both studies.

    An id that two labs could well have given to different people counts only if the values bear it out.
    """
    shared, in_first, in_second = np.intersect1d(
        first[first != ""], second[second != ""], return_indices=True
    )
    pairs = np.column_stack([np.flatnonzero(first != "")[in_first], np.flatnonzero(second != "")[in_second]])
    by_number = np.argsort(list(map(len, shared)), kind="stable")
    if not len(shared) or are_alike(correlation, *pairs[by_number].T):
        return pairs
    serial = _serial_ids(first) & _serial_ids(second)
    return np.asarray(pairs[[name not in serial for name in shared]])


def _serial_ids(ids: Array) -> set[str]:
    """Those with a low number, and those of a series that starts at a round one, such as 1001."""
    series: dict[str, dict[str, int]] = {}
    for match in filter(None, map(_SERIAL.fullmatch, ids)):
        if match["number"] or len(match["word"]) <= 3:
            series.setdefault(match["word"], {})[match[0]] = int(match["number"] or 0)
    return {
        name
        for numbers in series.values()
        for start in [min(numbers.values())]
        for name, number in numbers.items()
        if number - (start if start % _FIRST_TELLING_NUMBER <= 1 else 0) < _FIRST_TELLING_NUMBER
    }


def _merged(group: Array, first: Array, second: Array) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = group.max() + 1
    links = coo_array((np.ones(len(first)), (group[first], group[second])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][group], np.intp)


def _review(twins: pd.DataFrame, same_samples: bool, findings: Findings) -> None:
    is_within = twins["study_a"] == twins["study_b"]
    for study, pairs in twins[is_within].groupby("study_a"):
        listed = name_some((f"{pair.sample_a} = {pair.sample_b}" for pair in pairs.itertuples()), 4)
        findings.caution(
            f"In {study} some samples seem to be repeats of one patient: {listed}. They are in duplicates.tsv, stay "
            "in one fold, and count as one patient in intervals and p-values."
        )
    if same_samples:
        findings.caution(
            "The collection declares that the studies measure the same samples. Twins stay in training, and the "
            "figures show transfer between platforms, not to new patients."
        )
    elif len(counts := twins[~is_within].groupby(["study_a", "study_b"]).size()):
        listed = name_some(f"{count} between {a} and {b}" for (a, b), count in counts.items())
        findings.serious(
            f"Some pairs of samples seem to be from one patient: {listed}. They are in duplicates.tsv. "
            "Validation keeps a tested sample's twins out of training."
        )
