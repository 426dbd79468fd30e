"""RNA-seq as the pipelines write it."""

import gzip
import tomllib

import numpy as np
import pandas as pd
import pytest

from studyweave import api, init, load_collection, predict, run, to_frame
from studyweave.errors import StudyweaveError
from studyweave.loading.new_samples import load_new_samples

TALLIES = "N_unmapped\t9\t9\t9\nN_multimapping\t9\t9\t9\nN_noFeature\t1\t2\t3\nN_ambiguous\t9\t9\t9\n"
GDC = (
    "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\t"
    "tpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\nN_unmapped\t\t\t9\t9\t9\t\t\t\n"
)
RSEM = "length\teffective_length\texpected_count\tTPM\tFPKM"
# A file's name, and its text for a sample in which A is {a} and B is {b}.
PIPELINES = {
    "salmon": (
        "{}/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t8\t{a_less_1}\t3\nt2\t9\t8\t1\t3\nt3\t9\t8\t{b}\t3\n",
    ),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\nt1\t9\t8\t3\t{a_less_1}\nt2\t9\t8\t3\t1\nt3\t9\t8\t3\t{b}\n",
    ),
    "rsem": (
        "{}.genes.results",
        f"gene_id\ttranscript_id(s)\t{RSEM}\nA\tt1\t9\t8\t3\t{{a}}\t2\nB\tt3\t9\t8\t3\t{{b}}\t2\n",
    ),
    "rsem isoforms": (
        "{}.isoforms.results",
        f"transcript_id\tgene_id\t{RSEM}\tIsoPct\nt1\tA\t9\t8\t3\t{{a_less_1}}\t2\t99\nt2\tA\t9\t8\t3\t1\t2\t1\nt3\tB\t9\t8\t3\t{{b}}\t2\t100\n",
    ),
    "star": ("{}_ReadsPerGene.out.tab", TALLIES + "A\t{a}\t5\t{a}\nB\t7\t5\t{b}\n"),
    "star in folders": ("{}/star/ReadsPerGene.out.tab", TALLIES + "A\t{a}\t50\t50\nB\t{b}\t60\t40\n"),
    "htseq": ("{}.htseq.counts", "A\t{a}\nB\t{b}\n__no_feature\t5000\n"),
    "htseq with names": ("{}_counts.txt", "A\talpha\t{a}\nB\tbeta\t{b}\n__no_feature\t\t5000\n"),
    "featurecounts": (
        "{}.fc.txt",
        "# Program:featureCounts\nGeneid\tChr\tLength\t{name}\nA\t1\t9\t{a}\nB\tX\t9\t{b}\n",
    ),
    "gdc": (
        "uuid-{0}/{0}.rna_seq.augmented_star_gene_counts.tsv",
        GDC
        + "E1\tA\tx\t3\t2\t1\t{a}\t1\t1\nE1_PAR_Y\tA\tx\t0\t0\t0\t0\t0\t0\nE2\tB\tx\t3\t2\t1\t{b}\t1\t1\n",
    ),
}
A = {"S1.rep1": 100_000, "S1.rep2": 250_000, "S2": 600_000}
SAVED = {
    "as written": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "semicolons": lambda text: text.replace("\t", ";").encode(),
}


def write_samples(folder, pipeline, save=str.encode):
    name, text = PIPELINES[pipeline]
    for sample, a in A.items():
        path = folder / "quants" / name.format(sample)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(save(text.format(a=a, a_less_1=a - 1, b=1_000_000 - a, name=sample)))
    (folder / "tx2gene.csv").write_text("TXNAME,GENEID\nt1,A\nt2,A\nt3,B\n")
    return f"quants/{name.format('*')}", "tx2gene.csv" if pipeline in ("salmon", "kallisto") else ""


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_glob_gives_each_samples_genes_under_its_name(tmp_path, pipeline, saved):
    pattern, probes = write_samples(tmp_path, pipeline, SAVED[saved])
    (tmp_path / "s.toml").write_text(f'[[study]]\nexpression = "{pattern}"\nprobes = "{probes}"')
    loaded = load_collection(tmp_path / "s.toml", need_outcome=False)
    assert to_frame(loaded).round(6).to_dict() == {"A": A, "B": {name: 1e6 - a for name, a in A.items()}}
    assert (loaded.studies["study"].tolist(), len(loaded.inputs)) == (["quants"], 4 + bool(probes))


def test_predict_takes_files_folders_and_globs(tmp_path, cli, simulation):
    results = run(simulation.collection, tmp_path / "out", genes=5)
    frame = to_frame(simulation.collection).iloc[:3].dropna(axis=1)
    for sample, values in frame.iterrows():
        (tmp_path / "new" / sample).mkdir(parents=True)
        table = pd.DataFrame({"Length": 9, "TPM": 2**values, "NumReads": 1}).rename_axis("Name")
        table.to_csv(tmp_path / "new" / sample / "quant.sf", sep="\t")
    right = predict(results.model, 2**frame, scale="linear")
    for given in (["new/*/quant.sf"], [f"new/{sample}" for sample in frame.index]):
        assert cli("predict", "out/model.nc", *given, "--out", "calls.tsv").status == 0
        calls = pd.read_csv(tmp_path / "calls.tsv", sep="\t")
        assert calls["sample"].tolist() == list(frame.index)
        np.testing.assert_allclose(calls["p_disease"], right["p_disease"])


def test_init_drafts_one_study_of_such_files_and_none_of_a_gene_table(tmp_path):
    write_samples(tmp_path, "salmon")
    (tmp_path / "sheet.csv").write_text("sample,class\nS1.rep1,x\nS1.rep2,x\nS2,y\n")
    (tmp_path / "hgnc.txt").write_text(
        "hgnc_id\tsymbol\tprev_symbol\tomim_id\nHGNC:1\tA\tZ\t138670\nHGNC:2\tB\t\t618199\n"
    )
    (tmp_path / "mart.csv").write_text("Gene stable ID,Gene start (bp),Gene name\nE1,5,A\nE2,70,B\n")
    init([path for path in sorted(tmp_path.rglob("*")) if path.is_file()], tmp_path / "s.toml")
    (study,) = tomllib.loads((tmp_path / "s.toml").read_text())["study"]
    assert (study["name"], len(study["expression"])) == ("quants", 3)
    assert to_frame(load_collection(tmp_path / "s.toml"))["A"].to_dict() == A


def test_files_that_differ_are_joined_by_id_and_named(write, tmp_path):
    paths = [
        write("a.txt", "A 1 | B 2 | C 3"),
        write("b.txt", "C 6 | B 5 | A 4"),
        write("c.txt", "A 7 | B 8"),
    ]
    new = load_new_samples(paths)
    assert new.values.fillna(0).to_numpy().tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 0]]
    assert "c.txt has 2" in " ".join(new.findings.texts)
    write_samples(tmp_path, "star")
    for given, message in (
        ([paths[0], paths[0]], "twice"),
        ([paths[0], write("d.txt", "A 1 | B 2 | C 3 | D 4 | E 5 | F oops")], "d.txt, line 6"),
        ([paths[0], tmp_path / "quants/*.tab"], "Make each kind a study"),
        (tmp_path / "*.sf", "No file matches"),
    ):
        with pytest.raises(StudyweaveError, match=message):
            load_new_samples(given)


def test_a_first_value_is_no_sample_id(write):
    for table in ("ENSG00000141510 4 | ENSG00000091831 2.5", "TP53 0 | ESR1 2.5"):
        assert load_new_samples(write("p7.txt", table)).values.shape == (1, 2)


def test_logs_of_transcripts_add_up_before_the_logarithm(write):
    rows = [f"ENST0000000000{at} {np.log2(tpm + 1)}" for at, tpm in enumerate([0, 0, 10, 21, 3])]
    genes = [f"ENST0000000000{at}.2 {gene}" for at, gene in enumerate("AAAAB")]
    new = load_new_samples(write("a.tsv", " | ".join(["id s1", *rows])), write("t.tsv", " | ".join(genes)))
    assert new.values.loc["s1"].to_dict() == pytest.approx({"A": 5, "B": 2})


def test_real_transcripts_add_up(data):
    folder = data / "formats"
    salmon = load_new_samples(folder / "quant.sf", folder / "tx2gene.csv").values
    assert salmon["TP53"].item() == pytest.approx(115.8, abs=0.05)
    star = load_new_samples(folder / "ERR458837_subsamp_1ReadsPerGene.out.tab")
    assert (len(star.values), star.scale_is_inferred) == (1, False)


@pytest.mark.parametrize(
    ("header", "samples"),
    [
        ("s1.AVG_Signal|s1.Detection Pval|s2.AVG_Signal|s2.BEAD_STDERR", ["s1.AVG_Signal", "s2.AVG_Signal"]),
        ("s1|Detection Pval|s2|Detection Pval.1", ["s1", "s2"]),
        ("s1|s1 SE|s2|s2 SE", ["s1", "s2"]),
        ("s1|SE|s2|SE", ["s1", "s2"]),
        ("s1_TPM|s1_count|s2_TPM|s2_count", ["s1_TPM", "s2_TPM"]),
        ("abundance.s1|length.s1|abundance.s2|length.s2", ["abundance.s1", "abundance.s2"]),
        ("p1_SD|p2_PR|p3_SD|p4_SE", ["p1_SD", "p2_PR", "p3_SD", "p4_SE"]),
    ],
)
def test_columns_that_describe_a_sample_are_no_samples(tmp_path, header, samples):
    (tmp_path / "a.tsv").write_text(f"gene|{header}\nA|1|2|3|4\nB|5|6|7|8\n".replace("|", "\t"))
    values = load_new_samples(tmp_path / "a.tsv").values
    assert list(values.index) == samples
    assert values["A"].iloc[0] == 1


def test_predict_takes_a_dataframe_either_way_round_and_anndata(simulation):
    anndata = pytest.importorskip("anndata")
    model = run(simulation.collection, genes=5).model
    frame = to_frame(api.take_samples(simulation.collection, np.arange(4)))
    right = predict(model, frame)
    adata = anndata.AnnData(
        frame.to_numpy(),
        pd.DataFrame(index=frame.index),
        pd.DataFrame({"symbol": frame.columns}, frame.columns + "x"),
    )
    for given in (frame.T, frame.assign(note="text"), adata):
        pd.testing.assert_frame_equal(predict(model, given), right)
    assert predict(model, frame.iloc[2])["p_disease"].item() == right["p_disease"][2]


def test_studies_can_be_a_list_of_anndata():
    anndata, rng = pytest.importorskip("anndata"), np.random.default_rng(0)
    obs = pd.DataFrame({"class": ["normal", "tumor"] * 10}, [f"s{at}" for at in range(20)])
    listed = [
        anndata.AnnData(
            rng.normal(8, 1, (20, 3)) + np.outer(np.arange(20) % 2, [4, 0, 0]), obs, pd.DataFrame(index=ids)
        )
        for ids in (["KIAA0101", "TP53", "ESR1"], ["9768", "7157", "2099"])
    ]
    for given, names in ((listed, ["study1", "study2"]), (dict(zip("ab", listed, strict=True)), ["a", "b"])):
        results = run(given, recipe="panel-only", genes=3)
        assert (results.model.panel[0], results["studies"]["study"].tolist()) == ("PCLAF", names)
