"""Find the gene that each row of a matrix measures."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import pandas as pd
from attrs import evolve, frozen

from studyweave.errors import StudyweaveError, name_some, suggest
from studyweave.findings import Findings
from studyweave.loading.genes.chip_comparison import to_new_chip
from studyweave.loading.genes.names import JOINER, GeneRules, Naming, bare_id, name_genes, respell
from studyweave.loading.matching import require_match
from studyweave.plugin.reader import Reading
from studyweave.tables.names import SYMBOL_HEADINGS, find_column, first_of, plain
from studyweave.tables.numbers import is_missing

_FEW_KNOWN = 0.05


@frozen(eq=False)
class ProbeTable:
    table: pd.DataFrame
    source: object


def find_genes(
    reading: Reading,
    source: object,
    probes: ProbeTable | None,
    rules: GeneRules,
    findings: Findings,
    gene: str | None = None,
    usual_gene: str | None = None,
    known_genes: Collection[str] = (),
) -> Naming:
    """Name the features from a probe table, from the file's own annotations, or by their ids.

    The column `gene` must exist. `usual_gene` is used where it does, and otherwise the symbols.
    """
    assert reading.values is not None
    index = reading.values.index
    rows, ids = list(range(len(index))), index.tolist()
    on_new_chip = to_new_chip(ids, rules.probe_matches) if rules.probe_matches else None
    if on_new_chip:
        rows, ids = [row for row, _ in on_new_chip], [name for _, name in on_new_chip]
        findings.note(
            f"{source}: the comparison table matched {len(set(rows)):,} of {len(index):,} probe sets."
        )
    elif probes is None and reading.features is not None and len(reading.features.columns):
        probes = ProbeTable(reading.features, source)

    names = ids
    if probes is not None:
        is_own = probes.table is reading.features
        annotate = _Annotator(ids, probes, is_own and probes.table.index.equals(index), findings)
        column = _gene_column(probes, gene, usual_gene, is_required=not is_own and not len(known_genes))
        if gene is None and len(known_genes):
            column = _column_of_known_genes(annotate, column, known_genes)
        names = annotate.names(column)
        if column is not None and (absent := annotate.unlisted()):
            findings.note(
                f"{probes.source} lacks {len(absent):,} of the matrix's probes: {name_some(absent, 4)}."
            )
        if is_own and column not in (None, index.name):
            findings.note(f"{source}: the genes are those in its column {column!r}.")
    elif gene and find_column([str(index.name or "")], gene, source) is None:
        raise StudyweaveError(
            f"{source} has no column {gene!r}. Give a probe table that has it, as `probes`."
        )

    is_numbered = names is ids and not (gene or usual_gene) and 2 * sum(map(str.isdecimal, ids)) > len(ids)
    numbered_by = reading.platform if is_numbered else None
    if numbered_by:
        rules = evolve(rules, aliases={})  # they are no Entrez ids
        findings.note(
            f"{source} has only the feature numbers of {numbered_by}. Its probe table gives the genes."
        )
    naming = name_genes(rows, names, rules, source, findings)
    if not naming.genes:
        raise StudyweaveError(f"{source}: none of its ids, such as {name_some(ids, 4)}, has a gene.")
    damaged = [row for row, name in zip(rows, names, strict=True) if name in naming.dropped]
    if unnamed := len(set(rows).difference(naming.rows, damaged)):
        findings.note(f"{source}: {unnamed:,} of {len(index):,} rows have no gene and were left out.")
    return evolve(naming, genes=respell(naming.genes, known_genes), numbered_by=numbered_by)


class _Annotator:
    """A probe table's columns in the order of the matrix's rows."""

    def __init__(self, ids: list[str], probes: ProbeTable, is_aligned: bool, findings: Findings) -> None:
        self.ids, self.probes = ids, probes
        self._row_ids = (
            None if is_aligned else require_match(ids, probes.table, probes.source, "probe", findings).ids
        )

    def unlisted(self) -> list[str]:
        return [] if self._row_ids is None else sorted(set(self.ids).difference(self._row_ids, [""]))

    def names(self, column: str | None) -> list[str]:
        if column is None:
            return self.ids
        table = self.probes.table
        headings = list(table.columns)
        cells = table.iloc[:, headings.index(column)] if column in headings else table.index
        if self._row_ids is None:
            return list(cells.tolist())
        gaps = [cell for cell, count in Counter(cells.tolist()).items() if count > 1 and is_missing(cell)]
        listed = defaultdict(list)
        for probe, cell in zip(self._row_ids, cells.tolist(), strict=True):
            if probe and cell and cell not in gaps:
                listed[probe].append(cell)
        return [_joined(listed.get(probe, ())) for probe in self.ids]


def _joined(genes: Sequence[str]) -> str:
    """A probe with several rows measures several genes."""
    return genes[0] if len(genes) == 1 else JOINER.join(gene for gene in genes if not is_missing(gene))


def _gene_column(probes: ProbeTable, gene: str | None, usual: str | None, is_required: bool) -> str | None:
    """None stands for the matrix's own ids."""
    headings = [str(probes.table.index.name or ""), *probes.table.columns]
    wanted = gene or usual
    column = find_column(headings, wanted, probes.source) if wanted else None
    is_optional = not gene and not is_required
    if column is None and (is_optional or not wanted):
        column = _symbol_column(probes.table)
    if column is not None or is_optional:
        return column
    wanted = wanted or "symbol"
    raise StudyweaveError(
        f"{probes.source} has no column {wanted!r}. Name its gene column as `gene`. {suggest(wanted, headings[1:])}"
    )


def _symbol_column(table: pd.DataFrame) -> str | None:
    # "Gene" heads the Entrez ids on some platforms, and an empty column names nothing.
    headings = [
        str(name)
        for name, cells in [(table.index.name, table.index), *table.items()]
        if plain(str(name)) in SYMBOL_HEADINGS and any(cell[:1].isalpha() for cell in cells.tolist())
    ]
    place = first_of(headings, SYMBOL_HEADINGS)
    return None if place is None else headings[place]


def _column_of_known_genes(
    annotate: _Annotator, usual: str | None, known_genes: Collection[str]
) -> str | None:
    """The usual column, unless it has hardly any of a model's genes and another one has more."""
    known = set(map(str.upper, known_genes))

    def overlap(column: str | None) -> int:
        return len(known.intersection(bare_id(name).upper() for name in annotate.names(column)))

    if overlap(usual) >= _FEW_KNOWN * min(len(known), len(annotate.ids)):
        return usual
    table = annotate.probes.table
    return max([usual, None, table.index.name or None, *table.columns], key=overlap)
