import numpy as np
import pandas as pd
import pytest

from studyweave.errors import StudyweaveError
from studyweave.loading.collection_file.load import load_collection
from studyweave.loading.files import read_file, table_of


@pytest.fixture
def read(data):
    return lambda name, role="expression": read_file(data / "formats" / name, role)


@pytest.fixture
def load(data, tmp_path):
    def load(text):
        (tmp_path / "c.toml").write_text(text.replace("@", f"{data.as_posix()}/formats/"))
        return load_collection(tmp_path / "c.toml")

    return load


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("GSE51280_series_matrix.txt.gz", (123, 24), ("20", "GSM1241791", -3.879630853)),
        ("GSE51280_family.soft.gz", (123, 24), ("20", "GSM1241791", -3.879630853)),
        ("GSE19161_series_matrix.txt.gz", (658, 61), ("121_at", "GSM475065", 10.03559303)),
        ("GDS507.soft.gz", (22_645, 17), ("200000_s_at", "GSM11815", 4254)),
        ("all_aml_train.gct", (7129, 38), ("AFFX-BioB-5_at", "ALL_19769_B-cell", -214)),
        ("smaller.res", (11, 35), ("AB002409_at", "ALL 19769 TA+ Norel", 152)),
        ("test_p100.gct", (96, 96), None),
        ("test_v1point2_n5x10.gct", (10, 5), ("200814_at", "LJP005_A375_24H_X1_B19:A03", 11.3819)),
        ("data_expression_median.txt", (6, 526), ("CREB3L1", "TCGA-A1-A0SD-01", 1.4345)),
        ("gse16873.demo", (100, 12), ("10000", "HN_1", 6.76598376536597)),
        (
            "oligodendroglioma_expression_downsampled.counts.matrix.gz",
            (10_338, 184),
            ("A2M", "MGH54_P16_F12", 0),
        ),
        ("10x_pbmc68k_reduced.h5ad", (765, 700), None),
        ("SAM_Two_Class.xlsx", (1000, 20), None),
        ("CarcinomaNormaldatasetCancerResearch.csv", (7457, 36), ("D00003", "Tumor 27", 2)),
    ],
)
def test_matrices(read, name, shape, first):
    values = read(name).values
    assert values.shape == shape
    assert first in (None, (values.index[0], values.columns[0], values.iat[0, 0]))


@pytest.mark.parametrize(
    ("name", "role", "rows"),
    [
        ("GPL97.annot.gz", "probes", 22_645),
        ("GPL4133.txt", "probes", 13),
        ("Human_AFFY_HG_U95_MSigDB_7_0_final.chip", "probes", 46_694),
        ("GSE99709_series_matrix.txt.gz", "samples", 12),
        ("data_clinical_samples.txt", "samples", 845),
    ],
)
def test_tables(read, name, role, rows):
    assert len(table_of(read(name, role), role)) == rows


def test_a_series_without_values_says_so(read):
    with pytest.raises(StudyweaveError, match="12 samples but holds no values"):
        read("GSE99709_series_matrix.txt.gz")


def test_a_series_matrix_and_its_family_file_agree(read):
    matrix, family = read("GSE51280_series_matrix.txt.gz"), read("GSE51280_family.soft.gz")
    pd.testing.assert_frame_equal(matrix.values, family.values, check_like=True)
    pd.testing.assert_frame_equal(matrix.samples, family.samples)
    assert matrix.samples["pam50_call"].iloc[:2].tolist() == ["Basal", "Her2"]


def test_class_files(read):
    assert read("Leukemia.cls", "samples").samples["class"].value_counts().to_dict() == {"ALL": 24, "AML": 24}
    assert read("SAM_Two_Class.xlsx").samples["class"].value_counts().to_dict() == {"1": 10, "2": 10}


def test_nottermans_sheet_equals_its_clean_copy(read, data):
    sheet = read("CarcinomaNormaldatasetCancerResearch.csv")
    clean = pd.read_csv(data / "colon" / "notterman.expr.tsv.gz", sep="\t", index_col=0)
    np.testing.assert_array_equal(sheet.values, clean)
    assert sheet.samples.loc["Tumor 27", ["Age", "% Tumor"]].tolist() == ["68", "50"]


def test_gct_with_cls(load):
    loaded = load(
        'label = "class"\n[[study]]\nexpression = "@all_aml_train.gct"\nsamples = "@all_aml_train.cls"'
    )
    samples = zip(loaded.collection["sample"].values, loaded.collection["label"].values, strict=True)
    assert [name[:3] for name, label in samples if name.startswith(label)] == ["ALL"] * 27 + ["AML"] * 11


def test_a_data_set_with_its_probe_table(load):
    loaded = load(
        'label = "disease state"\n[[study]]\nexpression = "@GDS507.soft.gz"\nprobes = "@GPL97.annot.gz"'
    )
    assert loaded.collection.attrs["classes"] == ["normal", "RCC"]
    assert loaded.collection["expression"].sel(sample="GSM11815", gene="PRPF8") == 4254


def test_cbioportal_joins_patients_to_samples(load):
    loaded = load("""time = "OS_MONTHS"
        event = "OS_STATUS"
        group = "PATIENT_ID"
        [[study]]
        expression = "@data_expression_median.txt"
        samples = ["@data_clinical_samples.txt", "@data_clinical_patients.txt"]""")
    patient = loaded.collection.sel(sample="TCGA-A1-A0SK-01")
    assert (patient["time"], patient["event"]) == (31.77, True)


def test_geo_characteristics_as_a_survival_outcome(load):
    loaded = load("""time = "survival in months"
        event = "event indicator"
        [[study]]
        expression = "@GSE19161_series_matrix.txt.gz" """)
    assert loaded.collection["time"].values[:3].tolist() == [66, 12, 55]
    assert loaded.collection["event"].values[:3].tolist() == [False, False, True]
