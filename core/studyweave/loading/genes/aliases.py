"""Aliases, Entrez ids and Ensembl ids from the user's own gene table: HGNC's, NCBI's or BioMart's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from studyweave.errors import StudyweaveError, name_some
from studyweave.loading.genes.spelling import JOINER, bare_id
from studyweave.tables.names import first_of, plain, words

_SYMBOL = words("approvedsymbol symbol hgncsymbol mgisymbol genesymbol externalgenename genename")
# The earlier kind wins.
_ID_KINDS = (
    r"hgncid|entrez.*|ncbigeneid.*|geneid|ensembl(gene)?id.*|genestableid.*|dbxrefs",
    r"prevsymbol|previoussymbols?|symbolfromnomenclatureauthority",
    r"aliassymbols?|synonyms|genesynonym|externalsynonym",
)
_ID_IN_LIST = re.compile(r"[^|,\s]+")


def is_gene_table(table: pd.DataFrame) -> bool:
    headings = [plain(str(name)) for name in (table.index.name, *table.columns)]
    return first_of(headings, _SYMBOL) is not None and any(
        re.fullmatch("|".join(_ID_KINDS[1:]), heading) for heading in headings
    )


def read_aliases(table: pd.DataFrame, source: object) -> dict[str, list[str]]:
    """Each upper-case id with the approved symbols that it could mean. An approved symbol means itself."""
    headings = [str(table.index.name), *table.columns]
    columns = [table.index.tolist(), *(column.tolist() for _, column in table.items())]
    place = first_of(headings, _SYMBOL)
    if place is None or not any(re.fullmatch("|".join(_ID_KINDS), plain(name)) for name in headings):
        raise StudyweaveError(
            f"{source} is not a gene table: its columns are {name_some(headings)}. "
            "Give HGNC's complete set, NCBI's gene_info file for one species, or BioMart's gene ids and names."
        )
    species = first_of(headings, ["taxid"])
    # The human file also lists a few genes of Neanderthals and Denisovans.
    if species is not None and pd.Series(columns[species]).value_counts(normalize=True).iloc[0] < 0.9:
        raise StudyweaveError(f"{source} covers several species. Give the file for one.")
    status = first_of(headings, ["status"])
    symbols = [
        "" if status is not None and "withdrawn" in columns[status][row].lower() else symbol
        for row, symbol in enumerate(columns[place])
    ]
    aliases = {symbol.upper(): [symbol] for symbol in symbols if symbol}
    for kind in _ID_KINDS:
        found = defaultdict(set)
        for heading, cells in zip(headings, columns, strict=True):
            if re.fullmatch(kind, plain(heading)):
                for symbol, cell in zip(symbols, cells, strict=True):
                    for name in _ids_in(cell, plain(heading)) if symbol else ():
                        found[name].add(symbol)
        aliases |= {name: sorted(meant) for name, meant in found.items() if name not in aliases}
    return aliases


def _ids_in(cell: str, heading: str) -> list[str]:
    names = [bare_id(name) for name in _ID_IN_LIST.findall(cell.upper()) if name not in ("-", "NA")]
    if heading == "dbxrefs":
        return [name.partition(":")[2] for name in names if name.startswith(("ENSEMBL:", "HGNC:"))]
    # A bare number is an Entrez id, wherever else it turns up.
    return [name for name in names if "entrez" in heading or "geneid" in heading or not name.isdecimal()]


def pack_aliases(aliases: Mapping[str, Sequence[str]], genes: Iterable[str]) -> dict[str, str]:
    """What a model needs of the table: the other ids of its own genes, compactly."""
    wanted = {member for gene in genes for member in gene.split(JOINER)}
    packed = defaultdict(list)
    for name, symbols in aliases.items():
        if len(symbols) == 1 and symbols[0] in wanted and name != symbols[0].upper():
            packed[symbols[0]].append(name)
    return {symbol: " ".join(sorted(packed[symbol])) for symbol in sorted(packed)}


def unpack_aliases(packed: Mapping[str, str]) -> dict[str, Sequence[str]]:
    return {name: (symbol,) for symbol, names in packed.items() for name in names.split()}
