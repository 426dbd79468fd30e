"""Long tables, with a row for each measurement, as PCR instruments export them."""

import numpy as np
import pandas as pd

from studyweave.errors import StudyweaveError
from studyweave.tables.delimited import Head, read_rows
from studyweave.tables.limits import MOST_VALUES, check_limit
from studyweave.tables.matrix import Matrix
from studyweave.tables.names import SYMBOL_HEADINGS, first_of, plain, words
from studyweave.tables.numbers import find_style, parse_number
from studyweave.tables.opening import Lines

CT_NOTE = "The values come from a column of Ct values."

_SAMPLE = ("samplename", "sample", "sampleid")
_GENE = ("targetname", "target", "detectorname", "detector", "assay", *SYMBOL_HEADINGS, "geneid", "probe")
CT_HEADINGS = words("ct cq cp c\N{CYRILLIC SMALL LETTER TE} crt ctvalue cqvalue ctmean cqmean")
_VALUE = (*CT_HEADINGS, "value", "expression", "count", "counts", "tpm")
_WIDEST_LONG_TABLE = 60


def read_long_table(lines: Lines, head: Head) -> Matrix | None:
    """The table as a matrix, if it is long. Replicate wells become repeated rows of their gene."""
    for number, header in head.rows:
        if 3 <= len(header) <= _WIDEST_LONG_TABLE and (sample := first_of(header, _SAMPLE)) is not None:
            gene, value = first_of(header, _GENE), first_of(header, _VALUE)
            if gene is not None and value is not None:
                lines.skip(number - lines.number)
                return _read_wells(lines, head.separator, header, (sample, gene, value))
    return None


def _read_wells(lines: Lines, separator: str, header: list[str], columns: tuple[int, int, int]) -> Matrix:
    omit, task = first_of(header, ["omit"]), first_of(header, ["task", "content"])
    wells, n_left_out = [], 0
    for number, row in read_rows(lines, separator):
        row += [""] * (len(header) - len(row))
        sample, gene, value = (row[column] for column in columns)
        is_omitted = omit is not None and row[omit].lower() == "true"
        is_control = sample.upper() == "NTC" or (task is not None and row[task].upper().startswith("NTC"))
        if gene and (is_omitted or is_control or not sample):
            n_left_out += 1
        elif gene:
            wells.append((number, sample, gene, value))
    if not wells:
        raise StudyweaveError(f"{lines.source} has no row with both a sample and a gene.")
    style = find_style((well[3] for well in wells), lines.source, separator)
    values = [parse_number(well[3], style) for well in wells]
    if None in values:
        number, _, _, text = wells[values.index(None)]
        raise StudyweaveError(
            f"{lines.source}, line {number}: {text!r} is not a number. Mend it or empty it."
        )

    table = pd.DataFrame([well[1:3] for well in wells], columns=["sample", "gene"], dtype=object)
    table["replicate"] = table.groupby(["sample", "gene"]).cumcount()
    row_of = table.groupby(["gene", "replicate"], sort=False).ngroup().to_numpy()
    column_of, samples = pd.factorize(table["sample"])
    genes = table.drop_duplicates(["gene", "replicate"])["gene"]
    check_limit(lines.source, len(genes) * len(samples), min(MOST_VALUES, 2**20 + 100 * len(wells)), "values")
    matrix = np.full((len(genes), len(samples)), np.nan)
    matrix[row_of, column_of] = values
    notes = [CT_NOTE] if plain(header[columns[2]]) in CT_HEADINGS else []
    if n_left_out:
        notes.append(f"{lines.source}: {n_left_out} omitted, unnamed or no-template wells were left out.")
    frame = pd.DataFrame(matrix, pd.Index(genes, dtype=object), pd.Index(samples, dtype=object))
    return Matrix(frame, len(genes), notes=tuple(notes))
