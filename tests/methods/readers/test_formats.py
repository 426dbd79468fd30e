"""Each format on small files, whole and damaged."""

import gzip
import io
from contextlib import suppress
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from studyweave.errors import StudyweaveError
from studyweave.loading.files import read_file
from studyweave.loading.genes.gene_sets import read_gene_sets
from studyweave.loading.new_samples import load_new_samples
from studyweave.tables.opening import Lines
from studyweave_methods.readers.delimited import read_table

SERIES = """!Series_title\t"A series"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"age: 50"\t"Tissue: normal"
!Sample_characteristics_ch1\t"tissue: tumor"\t""
!Sample_characteristics_ch1\t"sex: F; stage: 2"\t"ratio: 1:2"
!Sample_platform_id\t"GPL1"\t"GPL1"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"A"\t1\t2
"B"\t3\tnull
!series_matrix_table_end
"""
FAMILY = """^SERIES = GSE1
^PLATFORM = GPL1
!platform_table_begin
ID\tgene_assignment
A\tNM_1 // TP53 // a protein /// NM_2 // TP53 // another
B\t---
!platform_table_end
^SAMPLE = GSM1
!Sample_characteristics_ch1 = tissue: tumor
!sample_table_begin
ID_REF\tVALUE\tABS_CALL
A\t1\tP
B\t3\tA
!sample_table_end
^SAMPLE = GSM2
!sample_table_begin
ID_REF\tDETECTION P-VALUE\tVALUE
A\t0.01\t2
!sample_table_end
"""
DATASET = """^DATASET = GDS1
^SUBSET = GDS1_1
!subset_description = tumor
!subset_sample_id = GSM1,GSM2
!subset_type = disease state
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGene ID
A\tTP53\t1\t2\t7157
B\tEGFR\t3\tnull\t1956
!dataset_table_end
"""
GCT = "#1.3\n2\t2\t1\t1\nid\tsymbol\tGSM1\tGSM2\nclass\tna\tx\ty\nA\tTP53\t1\t2\nB\tEGFR\t3\t\n"
RES = "Description\tAccession\tGSM1\t\tGSM2\n\tchip1\t\tchip2\n2\na\tA\t1\tP\t2\tP\nb\tB\t3\tA\t\tA\n"
LONG = (
    "* Block Type = 96\n\nWell,Sample Name,Target Name,Value\n1,GSM1,A,1\n2,GSM2,A,2\n3,GSM1,B,3\n4,NTC,B,9\n"
)
TABLE = 'gene;description;GSM1;GSM2\nA;"a; b";1,0;2\nB;c;3;\n'
MATRICES = [SERIES, FAMILY, DATASET, GCT, RES, LONG, TABLE]
CLS = "3 2 1\n# ALL AML\n0 0 1\n"
FRAME = pd.DataFrame({"gene": ["A", "B"], "GSM1": [1, 3], "GSM2": [2, np.nan]})


@pytest.fixture
def read(tmp_path):
    def read(content, role="expression"):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / "file", role)

    return read


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


BINARY = [workbook(data=FRAME), FRAME.to_parquet(), FRAME.set_index("gene").to_parquet()]


@pytest.mark.parametrize(
    "content", [*MATRICES, *BINARY, gzip.compress(GCT.encode()), GCT.encode("utf-16")], ids=lambda _: "file"
)
def test_every_format_is_known_by_its_content(read, content):
    values = read(content).values
    assert (list(values.index), list(values.columns)) == (["A", "B"], ["GSM1", "GSM2"])
    np.testing.assert_array_equal(values, [[1, 2], [3, np.nan]])


def test_characteristics_are_read_cell_by_cell(read):
    samples = read(SERIES).samples
    assert samples["tissue"].tolist() == ["tumor", "normal"]
    assert samples[["age", "sex", "stage", "ratio"]].to_numpy().tolist() == [
        ["50", "F", "2", ""],
        ["", "", "", "1:2"],
    ]


def test_files_carry_their_own_probe_tables(read, tmp_path):
    for content, genes in ((FAMILY, ["TP53"]), (DATASET, ["TP53", "EGFR"]), (GCT, ["TP53", "EGFR"])):
        read(content)
        assert list(load_new_samples(tmp_path / "file").values.columns) == genes


@pytest.mark.parametrize(
    ("content", "role", "message"),
    [
        (SERIES.rpartition("!")[0], "expression", "cut short"),
        (FAMILY.rpartition("!")[0], "expression", "cut short"),
        (FAMILY + "^PLATFORM = GPL2\n", "expression", "GPL1, GPL2"),
        (GCT.rpartition("B\t")[0], "expression", "declares 2 rows but has 1"),
        (GCT.replace("2\t2", "2\t3"), "expression", "declares 3 samples"),
        (CLS.replace("3 2", "4 2"), "samples", "declares 4 samples"),
        (CLS.replace("0 0 1", "a b c"), "samples", "Make them agree"),
        (CLS, "expression", "holds no expression values"),
        (workbook(raw=FRAME, normalized=FRAME), "expression", "several worksheets"),
    ],
    ids=range(9),
)
def test_damaged_and_ambiguous_files_are_refused(read, content, role, message):
    with pytest.raises(StudyweaveError, match=message):
        read(content, role)


@pytest.mark.parametrize(
    ("labels", "classes", "is_noted"),
    [
        ("0 0 1", ["ALL", "ALL", "AML"], False),
        ("AML ALL ALL", ["AML", "ALL", "ALL"], False),
        ("1 0 0", ["AML", "ALL", "ALL"], True),
        ("b b a", ["ALL", "ALL", "AML"], True),
    ],
)
def test_cls_labels(read, labels, classes, is_noted):
    reading = read(CLS.replace("0 0 1", labels), "samples")
    assert (reading.samples["class"].tolist(), bool(reading.notes)) == (classes, is_noted)


def test_worksheets_are_chosen_by_role(read):
    sheet = pd.DataFrame({"sample": ["GSM1", "GSM2"], "class": ["x", "y"], "age": [50, 60]})
    content = workbook(
        notes=pd.DataFrame({"Read": ["this"], "me": ["first"], "or": ["not"]}), data=FRAME, Samples=sheet
    )
    assert list(read(content).values.columns) == ["GSM1", "GSM2"]
    assert read(content, "samples").samples["age"].tolist() == ["50", "60"]


def test_gene_sets(tmp_path):
    (tmp_path / "s.gmt").write_text("apoptosis\thttp://x\tTP53\tBAX\t\tTP53\nempty\tna\n")
    assert read_gene_sets(tmp_path / "s.gmt").to_numpy().tolist() == [
        ["apoptosis", "TP53"],
        ["apoptosis", "BAX"],
    ]


DECIMALS = st.from_regex(r"-?[0-9]{1,6}(\.[0-9]{0,8})?([eE][+-]?[0-9])?", fullmatch=True)


@given(st.lists(st.tuples(DECIMALS, DECIMALS), min_size=1))
def test_decimals_are_read_to_the_last_bit(rows):
    text = "gene\ta\tb\n" + "".join(f"G{at}\t{a}\t{b}\n" for at, (a, b) in enumerate(rows))
    values = read_table(Lines(StringIO(text), "file"), "expression").values.to_numpy()
    assert values.tobytes() == np.array([[float(cell) for cell in row] for row in rows]).tobytes()


@st.composite
def damaged(draw, content):
    pieces = st.sampled_from([b"", b"\t", b"\n", b'"', b",", b";", b" ", b"0", b"#", b"\0"]) | st.binary(
        max_size=3
    )
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        content = (
            content[:start] + draw(pieces) + content[start + draw(st.sampled_from([0, 1, 3, 12, 10**6])) :]
        )
    return content


@pytest.mark.parametrize(
    "whole", [*(text.encode() for text in [*MATRICES, CLS]), *BINARY[:2], b""], ids=lambda _: "file"
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(draw=st.data())
def test_any_bytes_give_a_result_or_a_clear_error(tmp_path, whole, draw):
    path = tmp_path / "file"
    path.write_bytes(draw.draw(damaged(whole) if whole else st.binary() | st.text().map(str.encode)))
    with suppress(StudyweaveError):
        new = load_new_samples(path, known_genes=["A", "TP53"])
        assert new.values.index.is_unique
        assert new.values.columns.is_unique
    for role in ("samples", "probes"):
        with suppress(StudyweaveError):
            read_file(path, role)
    with suppress(StudyweaveError):
        read_gene_sets(path)
