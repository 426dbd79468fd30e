import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from studyweave.errors import StudyweaveError
from studyweave.loading.collection_file.load import load_collection
from studyweave.loading.geo import fetch
from studyweave.loading.new_samples import load_new_samples

SERIES = b"""!Sample_geo_accession\tGSM1\tGSM2
!Sample_characteristics_ch1\tclass: x\tclass: y
!Sample_platform_id\tGPL570\tGPL570
!series_matrix_table_begin
ID_REF\tGSM1\tGSM2
1\t1.5\t2
!series_matrix_table_end
"""
PLATFORM = b"^PLATFORM = GPL570\n!platform_table_begin\nID\tGene Symbol\n1\tTP53\n!platform_table_end\n"
MATRIX_URL = "/geo/series/GSE19nnn/GSE19161/matrix/GSE19161_series_matrix.txt.gz"
ANNOT_URL = "/geo/platforms/GPLnnn/GPL570/annot/GPL570.annot.gz"
QUERY_URL = "/geo/query/acc.cgi?targ=self&acc=GPL570&form=text&view=full"


@pytest.fixture
def geo(tmp_path, monkeypatch):
    """A loopback server: fill `geo.files` by address, and read `geo.requests`.

    It first answers with each status in `geo.failures`, where 0 drops the connection.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = server.files.get(self.path, b"")
            if server.failures:
                return self.send_error(status) if (status := server.failures.pop(0)) else None
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.failures, server.waits = {}, [], [], []
        monkeypatch.setattr("studyweave.loading.geo.sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("STUDYWEAVE_GEO_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("STUDYWEAVE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def load_accession(folder, keys=""):
    (folder / "c.toml").write_text(f'label = "class"\n[[study]]\nname = "GSE19161"\n{keys}')
    return load_collection(folder / "c.toml")


@pytest.mark.parametrize("platform", [{ANNOT_URL: gzip.compress(PLATFORM)}, {QUERY_URL: PLATFORM}])
def test_an_accession_is_downloaded_once_with_its_platform(geo, tmp_path, platform):
    geo.files = {MATRIX_URL: gzip.compress(SERIES), **platform}
    assert load_accession(tmp_path).collection["expression"].sel(gene="TP53").values.tolist() == [1.5, 2]
    geo.requests.clear()
    assert len(load_accession(tmp_path).inputs) == 3
    assert not geo.requests


def test_one_platform_of_a_series_and_a_data_set(geo, tmp_path):
    geo.files = {
        MATRIX_URL.replace("61_", "61-GPL570_"): gzip.compress(SERIES),
        QUERY_URL: PLATFORM,
        "/geo/datasets/GDS1nnn/GDS1001/soft/GDS1001.soft.gz": gzip.compress(b"^DATASET = GDS1001\n"),
    }
    with pytest.raises(StudyweaveError, match="name one with the key `platform`"):
        load_accession(tmp_path)
    assert load_accession(tmp_path, 'platform = "GPL570"').collection.sizes["sample"] == 2
    assert fetch("gds1001").name == "GDS1001.soft.gz"


@pytest.mark.parametrize(
    ("accession", "files"),
    [
        ("GSE19161", {MATRIX_URL: gzip.compress(SERIES)[:-20]}),
        ("GPL570", {QUERY_URL: b"<html>No such accession</html>"}),
        ("GPL570", {QUERY_URL: PLATFORM[:-22]}),
    ],
)
def test_a_bad_download_never_enters_the_cache(geo, tmp_path, accession, files):
    geo.files = files
    with pytest.raises(StudyweaveError, match=accession):
        fetch(accession)
    assert not list((tmp_path / "cache" / "geo").iterdir())


def test_passing_failures_are_tried_again_after_longer_and_longer_waits(geo):
    geo.files, geo.failures = {MATRIX_URL: gzip.compress(SERIES)}, [503, 0, 429]
    assert fetch("GSE19161").is_file()
    assert geo.waits == [0.5, 1, 2]
    for failures, n_waits in (([403], 0), ([502] * 5, 4)):
        geo.failures, geo.waits[:] = list(failures), []
        with pytest.raises(StudyweaveError, match=f"Could not download.*{failures[0]}"):
            fetch("GSE1")
        assert len(geo.waits) == n_waits


def test_a_series_on_several_platforms_names_them(geo, tmp_path):
    links = (f'<a href="GSE19161-{name}_series_matrix.txt.gz">x</a>' for name in ("GPL96", "GPL97"))
    geo.files = {"/geo/series/GSE19nnn/GSE19161/matrix/": "".join(links).encode()}
    with pytest.raises(StudyweaveError, match="platforms GPL96, GPL97"):
        load_accession(tmp_path)


def test_an_rna_seq_series_gets_ncbis_counts_or_names_its_supplements(geo, tmp_path):
    supplement = (
        b'!Series_supplementary_file\t"ftp://host/geo/series/GSE19nnn/GSE19161/suppl/GSE19161_raw.txt.gz"\n'
    )
    geo.files = {MATRIX_URL: gzip.compress(supplement + SERIES.replace(b"1\t1.5\t2\n", b""))}
    with pytest.raises(StudyweaveError, match=r"NCBI has no counts.* are GSE19161_raw\.txt\.gz"):
        load_accession(tmp_path)
    query = "/geo/download/?type=rnaseq_counts&acc=GSE19161&format=file&file=GSE19161_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    geo.files[query] = gzip.compress(b"GeneID\tGSM2\tGSM9\tGSM1\n1\t3\t1\t1\n2\t1\t1\t4\n")
    collection = load_accession(tmp_path).collection
    assert collection["expression"].sel(gene="A1BG").values.tolist() == [2e5, 7.5e5]
    assert collection["label"].values.tolist() == ["x", "y"]


def test_a_platform_without_a_table_leaves_the_matrix_its_own_ids(geo, tmp_path):
    geo.files = {
        MATRIX_URL: gzip.compress(SERIES.replace(b"\n1\t", b"\nTP53\t")),
        QUERY_URL: b"^PLATFORM = GPL570\r\n!Platform_data_row_count = 0\r\n",
    }
    assert load_accession(tmp_path).collection["gene"].values.tolist() == ["TP53"]
    with pytest.raises(StudyweaveError, match="a platform with no probe table"):
        load_accession(tmp_path, 'probes = "GPL570"')


def test_feature_numbers_are_not_entrez_ids(tmp_path):
    (tmp_path / "a.txt").write_bytes(SERIES)
    for gene, expected in ((None, "1"), ("ID_REF", "A1BG")):
        new = load_new_samples(tmp_path / "a.txt", gene=gene, conventions={"aliases": {"A1BG": "1"}})
        assert list(new.values.columns) == [expected]


def test_feature_numbers_of_two_platforms_are_not_genes(tmp_path):
    (tmp_path / "a.txt").write_bytes(SERIES)
    (tmp_path / "b.txt").write_bytes(SERIES.replace(b"GPL570", b"GPL96"))
    (tmp_path / "c.toml").write_text('[[study]]\nexpression = "a.txt"\n[[study]]\nexpression = "b.txt"')
    with pytest.raises(StudyweaveError, match='Add probes = "GPL570"'):
        load_collection(tmp_path / "c.toml", need_outcome=False)
