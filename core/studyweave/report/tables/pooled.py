"""The genes of a meta-analysis, and what was fitted in each study."""

import pandas as pd

from studyweave.outcomes import Metric
from studyweave.report import views
from studyweave.report.table import Table, estimates, formatted, make_table, named
from studyweave.results.results import Results

_N_BEST = 25
_EFFECT = Metric("effect", "Effect", ".2f")


def genes(results: Results) -> Table:
    rows = views.table_of(results, "genes")
    rows = pd.concat([rows.head(_N_BEST), rows[rows["gene"].isin(results.about["show"])]]).drop_duplicates(
        "gene"
    )
    columns = named(rows, gene="Gene", rank="Rank")
    columns["Effect"] = map(views.with_minus, estimates(_EFFECT, rows[["effect", "low", "high"]]))
    if results.outcome.classes:
        columns["Log2 fold change"] = map(views.with_minus, formatted(rows["log_fold_change"], _EFFECT.show))
    columns |= named(rows, fdr="FDR")
    columns["I\N{SUPERSCRIPT TWO}"] = formatted(rows["i2"], "{:.0f}%".format)
    columns["Studies agreeing"] = [f"{row.n_agreeing} of {row.n_studies}" for row in rows.itertuples()]
    worst = formatted(rows["worst_p_value"], "{:.2g}".format)
    columns["Worst p, and without which study"] = map("{}\n{}".format, worst, rows["worst_without"])
    note = (
        "The best genes, and any of `--show`. genes.tsv has all. The effect is "
        f"{views.pooled_unit(results)}, with its 95% interval."
    )
    return make_table("The clearest genes", columns, note, fold=False)


def designs(results: Results) -> Table:
    rows = views.table_of(results, "designs")
    columns = named(
        rows, study="Study", n="Samples", n_cases="Cases" if results.outcome.classes else "Events"
    )
    columns |= named(rows, n_pairs="Pairs", n_genes="Genes", basis="Values", adjusted_for="Adjusted for")
    if rows["reason"].notna().any():
        columns["Left out, since"] = rows["reason"]
    return make_table(
        "Each study's model", columns, "From designs.tsv.", text=["Values", "Adjusted for", "Left out, since"]
    )
