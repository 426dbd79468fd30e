"""Give every gene one name, however a file spells it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from attrs import Factory, frozen

from studyweave.errors import count_of, name_some
from studyweave.findings import Findings
from studyweave.loading.genes.damaged_ids import repair_ids
from studyweave.tables.numbers import is_missing

JOINER = "///"

_NO_GENE = ("", "-", "--", "---", "?", "--Control")
_DECORATED = re.compile(
    r"(?i)(?P<ensembl>ENS[A-Z]*[GT][0-9]{6,})\.[0-9]+|(?P<entrez>[0-9]+)\.0"
    r"|\?\|(?P<unnamed>[0-9]+)|(?P<symbol>[^|]+)\|[0-9]+"
)


def bare_id(name: str) -> str:
    """An id without Ensembl's version, a float's .0, or the Entrez id in TCGA's TP53|7157."""
    name = name if name.isascii() else unicodedata.normalize("NFKC", name)
    found = _DECORATED.fullmatch(name) if "." in name or "|" in name else None
    return found[found.lastgroup or 0] if found else name


@frozen
class GeneRules:
    collapse: str = "mean"
    shared_probes: str = "keep"
    aliases: Mapping[str, Sequence[str]] = Factory(dict)  # upper-case id -> the symbols it could mean
    probe_matches: Mapping[str, Sequence[str]] = Factory(dict)  # an old chip's probe -> the new chip's


@frozen
class Naming:
    """Which features make up each gene: `genes[i]` takes values from the feature at `rows[i]`."""

    rows: list[int]
    genes: list[str]
    dropped: dict[str, str] = Factory(dict)  # id -> reason
    numbered_by: str | None = None  # the platform whose feature numbers stand in for gene names


def name_genes(
    rows: Sequence[int], names: Sequence[str], rules: GeneRules, source: object, findings: Findings
) -> Naming:
    """Clean the gene names that the features at `rows` were given. Features without one are left out."""
    uses = Counter(names)
    shared = {name: [part.strip() for part in name.split(JOINER)] for name in uses if JOINER in name}
    singles = set(uses).difference(shared).union(*shared.values())
    # One NA is a name. Several are R's way to say that there is none.
    singles.difference_update(_NO_GENE, [name for name in singles if uses[name] != 1 and is_missing(name)])
    repaired, dropped = repair_ids(singles)
    genes = {name: bare_id(name) for name in singles.difference(dropped)} | repaired
    n_aliases = _resolve_aliases(genes, rules.aliases, dropped) if rules.aliases else 0
    if len(set(map(str.upper, genes.values()))) < len(set(genes.values())):
        spelling = choose_spellings(genes.values())
        genes = {name: spelling[gene.upper()] for name, gene in genes.items()}

    split: dict[str, list[str]] = {}
    for name, parts in shared.items():
        # A member that is beyond repair still makes the probe unspecific.
        members = {genes.get(part, part) for part in parts if part in singles}
        if len(members) == 1 or rules.shared_probes == "split":
            split[name] = sorted(members.difference(dropped))
        elif members and rules.shared_probes == "keep":
            genes[name] = JOINER.join(sorted(members, key=str.upper))
        elif members:
            dropped[name] = "it measures several genes"
    named_rows = [row for row, name in zip(rows, names, strict=True) if name in genes]
    named = [genes[name] for name in names if name in genes]
    for row, name in zip(rows, names, strict=True) if split else ():
        named_rows += [row] * len(split.get(name, ()))
        named += split.get(name, ())

    if repaired:
        mended = name_some((f"{name} to {gene}" for name, gene in sorted(repaired.items())), 4)
        findings.note(f"{source}: symbols that a spreadsheet had turned into dates were repaired: {mended}.")
    if dropped:
        findings.note(f"{source}: damaged or ambiguous ids were dropped: {name_some(sorted(dropped))}.")
    if n_aliases:
        findings.note(f"{source}: the gene table gave {count_of(n_aliases, 'id')} an approved symbol.")
    return Naming(named_rows, named, dict(sorted(dropped.items())))


def _resolve_aliases(
    genes: dict[str, str], aliases: Mapping[str, Sequence[str]], dropped: dict[str, str]
) -> int:
    """Change `genes` to approved symbols, move ambiguous ones to `dropped`, and count the changes."""
    count = 0
    for name in list(genes):
        symbols = aliases.get(genes[name].upper())
        if symbols and len(symbols) > 1:
            dropped[name] = f"an alias of several genes: {name_some(symbols)}"
            del genes[name]
        elif symbols:
            count += symbols[0] != genes[name]
            genes[name] = symbols[0]
    return count


def choose_spellings(names: Iterable[str]) -> dict[str, str]:
    """The commonest spelling of each name, by its upper-case form. Ties go to capitals."""
    uses = Counter(names)
    spelling: dict[str, str] = {}
    for name, count in uses.items():
        rival = spelling.setdefault(name.upper(), name)
        if (-count, name) < (-uses[rival], rival):
            spelling[name.upper()] = name
    return spelling


def respell(genes: Sequence[str], known: Collection[str]) -> list[str]:
    """The genes as `known` spells them, where it has them."""
    exact = set(known)
    spelling = {_identity(name): name for name in sorted(exact.difference(genes), reverse=True)}
    if not spelling:
        return list(genes)
    return [gene if gene in exact else spelling.get(gene.upper(), gene) for gene in genes]


def _identity(name: str) -> str:
    if JOINER not in name:
        return bare_id(name).upper()
    return JOINER.join(sorted({bare_id(part.strip()).upper() for part in name.split(JOINER)}))
