"""Draft a commented collection file from data files."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from attrs import frozen

from studyweave.errors import StudyweaveError, name_some
from studyweave.findings import Findings
from studyweave.loading.collection_file.pairing import (
    DataFile,
    Pairing,
    as_studies,
    examine,
    is_matrix,
    pair,
    raw_studies,
)
from studyweave.loading.geo import is_accession
from studyweave.loading.samples.joining import join_sheets
from studyweave.loading.spec import default_name
from studyweave.tables.names import first_of, plain, words

_MOST_CLASSES = 12
_CLASS_HEADINGS = words(
    "class factorvaluedisease factorvaluediseasestate characteristicsdisease characteristicsdiseasestate "
    "label diagnosis diseasestate disease condition phenotype sampletype"
)


@frozen(eq=False)
class Draft:
    text: str
    candidates: pd.DataFrame  # study, column, values


@frozen(eq=False)
class _Study:
    name: str
    keys: dict[str, str | list[str]]
    sheet: pd.DataFrame
    hints: list[str]


def draft_collection(files: Iterable[str | Path], folder: str | Path) -> Draft:
    """Commented TOML with paths relative to `folder`, and each study's candidate class columns."""
    raw, names = raw_studies(list(dict.fromkeys(map(str, files))), Path(folder))
    found = [examine(name, Path(folder)) for name in names]
    matrices = [file for file in found if is_matrix(file, found)]
    if not matrices and not raw:
        reasons = " ".join(file.refusal for file in found)
        raise StudyweaveError(f"None of these files is an expression matrix. {reasons}".strip())
    gene_table = next((file for file in found if file not in matrices and file.is_gene_table), None)
    tables = [file for file in found if file not in matrices and file is not gene_table]
    pairings = [pair(file, tables) for file in (*as_studies(matrices), *raw)]
    studies: list[_Study] = []
    for pairing in pairings:
        studies.append(_describe(pairing, {study.name for study in studies}))
    used = {file for pairing in pairings for file in (*pairing.sheets, pairing.probes)}
    rows = [(study.name, *candidate) for study in studies for candidate in _candidates(study.sheet).items()]
    return Draft(
        _text(studies, gene_table, [file for file in tables if file not in used]),
        pd.DataFrame(rows, columns=["study", "column", "values"]),
    )


def _describe(pairing: Pairing, taken: set[str]) -> _Study:
    file, reading, values = pairing.matrix, pairing.reading, pairing.reading.values
    assert values is not None
    keys: dict[str, str | list[str]] = {
        "expression": [file.written, *file.others] if file.others else file.written
    }
    size = f"{values.shape[0]:,} features by {values.shape[1]:,} samples"
    hints = [f"{size}, with ids such as {name_some(values.index[:3])}"]
    if file.chip:
        keys["chip"] = file.chip
    elif file.chip is not None:
        hints = [f'Add chip = "...", the CDF of {values.index[0]}, and `probes`, its table of genes.']
    if sheets := [sheet.written for sheet in pairing.sheets]:
        keys["samples"] = sheets if len(sheets) > 1 else sheets[0]
    if reading.scale == "ct":
        hints.append('The file seems to hold Ct values. If it does, add scale = "ct".')
    if pairing.probes:
        keys["probes"] = pairing.probes.written
        if not pairing.probes.has_symbols:
            columns = name_some(pairing.probes.tables["probes"].columns)
            hints.append(f'Add gene = "...", the gene column of the probe table: {columns}')
    elif reading.platform and reading.features is None and not is_accession(file.written):
        hints.append(f'To turn probes into genes, add probes = "{reading.platform}", which GEO provides.')
    try:
        readings = [(sheet.path, sheet.readings["samples"]) for sheet in pairing.sheets]
        joined = join_sheets(reading, file.path, readings, Findings()).frame()
    except StudyweaveError as error:
        joined, hints = pd.DataFrame(), [*hints, str(error)]
    name = stem = re.sub("_(series_matrix|family)$", "", default_name([file.written, *file.others]))
    while name in taken:
        name = f"{file.path.resolve().parent.name}_{name}" if name == stem else f"{name}_2"
    return _Study(name, keys, joined, hints)


def _candidates(sheet: pd.DataFrame) -> dict[str, str]:
    """Columns that could hold classes, with their values and counts."""
    candidates = {}
    for name, column in sheet.items():
        counts = Counter(cell for cell in column if cell)
        # An SDRF's Label is the dye.
        if plain(name) == "label" and "Source Name" in sheet:
            continue
        is_named = plain(name) in _CLASS_HEADINGS
        if (counts and is_named) or (2 <= len(counts) <= _MOST_CLASSES and len(counts) < counts.total()):
            candidates[name] = name_some(
                (f"{value} ({count})" for value, count in sorted(counts.items())), _MOST_CLASSES
            )
    return candidates


def _likely_label(sheet: pd.DataFrame) -> str | None:
    names = list(_candidates(sheet))
    place = first_of(names, _CLASS_HEADINGS)
    return names[place] if place is not None else names[0] if len(names) == 1 else None


def _text(studies: Sequence[_Study], gene_table: DataFile | None, unplaced: Sequence[DataFile]) -> str:
    labels = [_likely_label(study.sheet) for study in studies]
    label = next((name for name, _ in Counter(filter(None, labels)).most_common(1)), None)
    lines = [
        "# Paths are relative to this file. Check the label, then run: studyweave inspect THIS_FILE",
        "",
        "# The sample column that holds the classes. Each study's candidates are listed below.",
        f"label = {_toml(label)}" if label else '# label = "class"',
        "",
        '# classes = ["normal", "tumor"]                    # keep only these; the first is the reference',
        '# class_map = { Tumour = "tumor", T = "tumor" }    # other names for a class, here or in a study',
        '# group = "patient"                                # samples that must stay in one fold',
        '# time = "months"                                  # for survival, give time and event',
        '# event = "status"',
        f"gene_table = {_toml(gene_table.written)}"
        if gene_table
        else '# gene_table = "gene_info.txt"                     # for another species; human ids need none',
    ]
    for study, own in zip(studies, labels, strict=True):
        keys = {"name": study.name, **study.keys} | ({"label": own} if own and own != label else {})
        lines += ["", "[[study]]", *(f"{key} = {_toml(value)}" for key, value in keys.items())]
        lines.append(
            '# scale = "log2"  # or linear, ln, log10, counts or ct; inferred if left out, but never as ct'
        )
        columns = [f"Column {_toml(name)}: {values}" for name, values in _candidates(study.sheet).items()]
        lines += map(_comment, study.hints + (columns or ["No sample column looks like a class."]))
    for file in unplaced:
        reason = "its ids match no matrix." if file.readings else ""
        reason += f" As a matrix: {file.refusal}" if file.refusal and not file.has_symbols else ""
        lines += ["", _comment(f"Not used: {file.written}: {reason}")]
    return "\n".join(lines) + "\n"


def _toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's too, except that TOML also escapes the delete character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + re.sub(r"[\x00-\x1f\x7f]", " ", text)
