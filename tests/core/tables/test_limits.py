import gzip
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from studyweave.errors import StudyweaveError
from studyweave.loading.files import read_file
from studyweave.tables import matrix, opening


@pytest.mark.parametrize("role", ["expression", "samples"])
@pytest.mark.parametrize(
    "filler", [b"0", b"\0", b"\t", b"G" * 200 + b"\t1\n"], ids=["digits", "nuls", "tabs", "rows"]
)
def test_a_gzip_bomb_is_refused_in_bounded_memory(tmp_path, filler, role):
    path = tmp_path / "bomb.tsv.gz"
    member = gzip.compress(filler * (2**22 // len(filler)))
    path.write_bytes(gzip.compress(b"gene\ta\n", mtime=0) + member * 1024)
    tracemalloc.start()
    try:
        with pytest.raises(StudyweaveError, match="limit"):
            read_file(path, role)
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


def test_a_bomb_behind_real_data_is_refused_too(tmp_path):
    noise = np.random.default_rng(0).bytes(300_000)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(noise) + gzip.compress(bytes(2**22)) * 1024)
    with pytest.raises(StudyweaveError, match="expands"), opening.open_bytes(tmp_path / "bomb.gz") as file:
        file.read(2**27)


@pytest.mark.parametrize(
    ("module", "limit"), [(matrix, "MOST_VALUES"), (opening, "MOST_ROWS"), (opening, "MOST_BYTES")]
)
def test_limits_apply_to_plain_files(tmp_path, monkeypatch, module, limit):
    path = tmp_path / "m.tsv"
    path.write_text("gene\ta\n" + "G\t1\n" * 11)
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(StudyweaveError, match="more than 10 "):
        read_file(path, "expression")


def test_a_workbook_with_one_distant_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "gene")
        sheet.write(1_000_000, 16_000, 1)
    with pytest.raises(StudyweaveError, match="cells"):
        read_file(tmp_path / "m.xlsx", "expression")


def test_a_workbook_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**25)
    with pytest.raises(StudyweaveError, match="expands"):
        read_file(tmp_path / "m.xlsx", "expression")


def test_a_parquet_bomb_is_refused(tmp_path):
    pd.DataFrame(0.0, range(2_000_000), list("abc")).to_parquet(tmp_path / "m.parquet")
    with pytest.raises(StudyweaveError, match="expands"):
        read_file(tmp_path / "m.parquet", "expression")


@pytest.mark.parametrize("name", ["m.h5ad", "m.nc"])
def test_hdf5_may_neither_claim_huge_arrays_nor_point_elsewhere(tmp_path, name):
    pytest.importorskip("anndata")
    with h5py.File(tmp_path / name, "w") as file:
        file.create_dataset("X", (20_000, 20_000), "f8", chunks=True)
    with pytest.raises(StudyweaveError, match="expands"):
        read_file(tmp_path / name, "expression")
    with h5py.File(tmp_path / name, "w") as file:
        file["X"] = h5py.ExternalLink("other.h5", "X")
    with pytest.raises(StudyweaveError, match="other files"):
        read_file(tmp_path / name, "expression")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"gene\ta\nA\t1\n", mtime=0)[:-6], "cut short"),
        ("gene\tMüller\nA\t1\n".encode("cp1252"), "CSV UTF-8"),
        (b"", "empty"),
    ],
)
def test_unreadable_files_name_their_cause(tmp_path, content, message):
    (tmp_path / "m.tsv").write_bytes(content)
    with pytest.raises(StudyweaveError, match=message):
        read_file(tmp_path / "m.tsv", "expression")
