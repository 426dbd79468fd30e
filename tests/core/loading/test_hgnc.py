import gzip
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from studyweave import api, load_collection, predict, run
from studyweave.loading.genes import hgnc
from studyweave.loading.genes.hgnc import approved_symbols
from studyweave.loading.new_samples import load_new_samples

SYMBOLS = ["TP53", "ESR1", "SEPTIN2", "HLA-DRA", "PCLAF"]
SAME_GENES = {
    "outdated": ["TP53", "ESR1", "SEPT2", "HLA-DRA", "KIAA0101"],
    "entrez": ["7157", "2099", "4735", "3122", "9768"],
    "ensembl": [
        "ENSG00000141510.17",
        "ENSG00000091831.24",
        "ENSG00000168385",
        "ENSG00000204287",
        "ENSG00000166803",
    ],
    "through R": ["TP53", "ESR1", "X2.Sep", "HLA.DRA", "PCLAF"],
    "a spreadsheet": ["tp53", "esr1", "2-Sep", "hla-dra", "pclaf"],
    "joined": [
        "ENSG00000141510|TP53",
        "ESR1|ENSG00000091831",
        "ENSG00000168385_SEPT2",
        "HLA-DRA|3122",
        "PCLAF",
    ],
}


def matrix_of(ids):
    return {"expression": "gene s1 | " + " | ".join(f"{name} {value}" for value, name in enumerate(ids, 1))}


def genes_of(loaded):
    return dict(zip(api.gene_names(loaded.collection), api.matrix(loaded.collection)[-1], strict=True))


@pytest.mark.parametrize("ids", SAME_GENES.values(), ids=SAME_GENES)
def test_any_kind_of_human_id_joins_symbols(load, tmp_path, ids):
    pd.DataFrame({"gene": ids, "s1": range(1, 6)}).to_csv(tmp_path / "b.csv", index=False)
    loaded = load("", matrix_of(SYMBOLS), {"keys": 'expression = "b.csv"'}, need_outcome=False)
    assert genes_of(loaded) == dict(zip(SYMBOLS, range(1, 6), strict=True))


@pytest.mark.parametrize("off", ['""', "false"])
def test_the_table_can_be_switched_off_for_training_and_new_files(load, write, off):
    loaded = load(f"gene_table = {off}", matrix_of(SAME_GENES["outdated"]), need_outcome=False)
    assert set(genes_of(loaded)) == set(SAME_GENES["outdated"])
    new = write("new.tsv", matrix_of(SYMBOLS)["expression"])
    assert (
        list(load_new_samples(new, conventions=loaded.conventions, known_genes=list(genes_of(loaded))).values)
        == SYMBOLS
    )


@pytest.mark.parametrize(
    "ids",
    [
        ["Trp53", "Esr1", "Sept2", "Actb", "Gapdh"],
        ["TRP53", "ESR1", "SEPT2", "ACTB", "0610005C13RIK", "GM10024"],
        [f"G{number}" for number in range(200)],
        [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)],
        list(map(str, range(1, 5000))),
        list(map(str, np.random.default_rng(0).choice(45000, 2000, replace=False))),
        ["22059", "13982", "11461"],
    ],
    ids=["mouse", "mouse in capitals", "made up", "wells", "row numbers", "feature numbers", "mouse entrez"],
)
def test_ids_that_are_not_human_genes_stay(ids):
    assert approved_symbols(ids) is None


def test_withdrawn_ids_do_not_hide_that_the_rest_are_entrez_ids():
    named = [7157, 2099, 4735, 3122, 9768, 672, 675, 1956, 2064, 4609]
    assert approved_symbols(list(map(str, [*named, *range(100130100, 100130130)])))["7157"] == "TP53"


def test_a_sheet_or_ensembl_ids_show_another_species(load):
    pig = matrix_of(SAME_GENES["outdated"]) | {"samples": "sample organism | s1 Sus.scrofa"}
    assert "SEPT2" in genes_of(load("", pig, need_outcome=False))
    cow = {"expression": "id symbol s1 | ENSBTAG00000000001 TP53 1 | ENSBTAG00000000002 SEPT2 2"}
    assert "SEPT2" in genes_of(load("", cow, need_outcome=False))


def test_a_name_that_could_be_another_gene_stays():
    def meaning(name, *others):
        return approved_symbols([name, *others, "TP53", "ESR1", "ACTB"]).get(name)

    assert meaning("HER2") == "ERBB2"
    assert meaning("HER2", "ERBB2") is None
    assert meaning("QARS") is None  # a previous symbol of both EPRS1 and QARS1
    assert meaning("QARS", "EPRS") == "QARS1"
    assert meaning("HDAC") is None
    assert meaning("TP53.1") == "TP53"


def test_dots_from_r_are_undone_without_any_table(load, write):
    ids = ["Nkx2-1", "H2-Ab1", "Actb", "4930412O13Rik"]
    mangled = ["Nkx2.1", "H2.Ab1", "Actb", "X4930412O13Rik"]
    assert list(genes_of(load("", matrix_of(ids), matrix_of(mangled), need_outcome=False))) == sorted(ids)
    for own, known in ((ids, mangled), (mangled, ids)):
        assert (
            list(load_new_samples(write("n.tsv", matrix_of(own)["expression"]), known_genes=known).values)
            == known
        )


def test_a_copy_on_y_does_not_halve_its_gene(load):
    symbols_first = "gene_name gene_id s1 | CD99 E1.2 9.07 | CD99 E1.2_PAR_Y 0"
    assert genes_of(load("", {"expression": symbols_first}, need_outcome=False)) == {"CD99": 9.07}
    table = (
        "gene_id gene_name s1 | ENSG00000002586.20 CD99 9.07 | ENSG00000002586.20_PAR_Y CD99 0 | "
        "ENSG00000141510.1 TP53 5"
    )
    assert genes_of(load("", {"expression": table}, need_outcome=False)) == {"CD99": 9.07, "TP53": 5}


@pytest.mark.parametrize(
    ("key", "table"),
    [
        ("probes", "Gene stable ID,Gene name\nENSMUSG00000059552,Trp53\nENSMUSG00000029580,Actb\n"),
        (
            "probes",
            "Gene name,Gene stable ID version\nTrp53,ENSMUSG00000059552.9\nActb,ENSMUSG00000029580.1\n",
        ),
        ("probes", "ENSMUSG00000059552,Trp53\nENSMUSG00000029580,Actb\n"),
        (
            "probes",
            (
                "id,gene_assignment\nENSMUSG00000059552,NM_1 // Trp53 // a /// NM_2 // Trp53 // b\n"
                "ENSMUSG00000029580,NM_3 // Actb\n"
            ),
        ),
        (
            "gene_table",
            (
                "Gene stable ID version,Gene name\nENSMUSG00000059552.9,Trp53\nENSMUSG00000029580.1,Actb\n"
                "ENSMUSG00000000001.1,\n"
            ),
        ),
    ],
)
def test_tables_of_ids_and_genes(load, tmp_path, key, table):
    (tmp_path / "t.csv").write_text(table)
    loaded = load(
        f'{key} = "t.csv"', matrix_of(["ENSMUSG00000059552.14", "ENSMUSG00000029580"]), need_outcome=False
    )
    assert genes_of(loaded) == {"Trp53": 1, "Actb": 2}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A study under Entrez ids and one under outdated symbols, where PCLAF is the marker."""
    folder, rng = tmp_path_factory.mktemp("human"), np.random.default_rng(0)
    for name in ("entrez", "outdated"):
        values = rng.normal(8, 1, (5, 20)) + np.outer([0, 0, 0, 0, 4], np.arange(20) % 2)
        frame = pd.DataFrame(values, SAME_GENES[name], [f"s{at}" for at in range(20)])
        frame.to_csv(folder / f"{name}.csv", index_label="gene")
        with (folder / "s.toml").open("a") as file:
            file.write(f'[[study]]\nexpression = "{name}.csv"\nsamples = "sheet.csv"\nlabel = "class"\n')
    pd.DataFrame({"sample": frame.columns, "class": ["normal", "tumor"] * 10}).to_csv(
        folder / "sheet.csv", index=False
    )
    return folder, frame.T


def test_outputs_show_both_ids_and_options_take_either(trained):
    folder, _ = trained
    (folder / "sets.gmt").write_text("old\t\tKIAA0101\tNOPE\nensembl\t\tENSG00000166803\n")
    (folder / "list.txt").write_text("Gene symbol\r\nkiaa0101\r\n\r\n7157\r\nSEPTIN2\r\n")
    for target in (["KIAA0101", "ENSG00000141510", "4735"], folder / "list.txt"):
        results = run(
            folder / "s.toml", recipe="panel-only", target=target, gene_sets=folder / "sets.gmt", genes=3
        )
        assert set(results.model.panel) == {"PCLAF", "TP53", "SEPTIN2"}
        assert results["panel"].set_index("gene").loc["PCLAF", "own_id"] == "9768, KIAA0101"
        assert results["gene_sets"].to_numpy().tolist() == [["old", "PCLAF"], ["ensembl", "PCLAF"]]


def test_a_model_scores_any_kind_of_id_alike(trained):
    folder, frame = trained
    model = run(folder / "s.toml", recipe="panel-only", genes=5).model
    right = predict(model, frame.set_axis(SYMBOLS, axis=1), scale="log2")
    for ids in SAME_GENES.values():
        pd.testing.assert_frame_equal(predict(model, frame.set_axis(ids, axis=1), scale="log2"), right)


def test_a_model_of_format_1_gets_the_table_only_where_its_panel_needs_it():
    def read(ids, panel):
        frame = pd.DataFrame([range(5)], ["s"], ids)
        return list(load_new_samples(frame, conventions={"format_1_panel": panel}, known_genes=old).values)

    old = SAME_GENES["outdated"]
    assert read(SYMBOLS, ["TP53"]) == SYMBOLS
    assert read(SYMBOLS, ["KIAA0101"]) == read(SAME_GENES["entrez"], ["TP53"]) == read(old, ["SEPT2"]) == old


def test_the_bundled_table_is_small_and_is_what_its_script_makes(data):
    table = Path(hgnc.__file__).with_name("hgnc.tsv.gz")
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "make_gene_table.py"))
    assert table.stat().st_size < 1e6
    assert gzip.decompress(table.read_bytes()).decode() == script["slim_table"](
        data / "genes" / "hgnc_complete_set.txt.gz"
    )


def test_real_counts_under_entrez_ids_need_no_probe_table(data, tmp_path):
    text = (data / "crc_msi" / "studies.toml").read_text().replace('probes = "TCGA.probes.tsv"', "")
    (tmp_path / "s.toml").write_text(
        text.replace('expression = "', f'expression = "{data}/crc_msi/').replace(
            'samples = "', f'samples = "{data}/crc_msi/'
        )
    )
    assert load_collection(tmp_path / "s.toml").collection["measured"].all("platform").sum() > 8000
