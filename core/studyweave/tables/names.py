"""What column headings mean. Headings are compared by `plain`, so case and punctuation do not matter."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from studyweave.errors import StudyweaveError, name_some

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Best first.
SYMBOL_HEADINGS = words(
    "symbol genesymbol hugosymbol hgncsymbol approvedsymbol prgenesymbol mgisymbol genesymbols symbols "
    "externalgenename ilmngene gene genename"
)
ID_HEADINGS = frozenset(
    SYMBOL_HEADINGS
    + words(
        "id idref name names genes geneid genenames probe probes probeid probeset probesetid probename feature "
        "featureid accession accessionnumber ensembl ensemblid ensemblgeneid entrez entrezid entrezgeneid unigene "
        "target targetid targetname trackingid transcriptid hybridizationref sample samples sampleid samplename "
        "patientid geoaccession taxid hgncid oldprobeset oldprobesetname"
    )
)
# Numeric columns that describe a gene. None is a gene's symbol, as samples may be in rows.
_ANNOTATION_HEADINGS = (ID_HEADINGS - {"sample", "samples"}).union(
    words(
        "description genetitle identifier entrezgene ncbigeneid locuslink chr chrom chromosome start end stop "
        "strand length genelength effectivelength efflength gweight"
    )
)
_STATISTIC = re.compile(
    r"(^| )(t ?test|p ?val(ue)?s?|q ?val(ue)?s?|p ?adj|fdr|fold ?change|log2? ?(fc|fold ?change))( |$)"
    r"|^(row |grand )?(totals?|sums?|means?|average|avg|median|sd|std|st ?dev|variance|basemean|aveexpr)$"
    r"|^(mean|average|avg|median|sd|st ?dev) (of |in )?[a-z]+$"
)
_SUMMARY_ROW = re.compile(
    r"(?m)^(?:(?i:(?:grand )?totals?|sum|mean|average|median):?|__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous))$"
)


def plain(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", name).casefold())


def file_stem(source: object) -> str:
    return Path(str(source)).name.split(".")[0] or "sample"


def describes_genes(heading: str) -> bool:
    """Whether a matrix's column is an annotation, even if it holds numbers."""
    return plain(heading) in _ANNOTATION_HEADINGS


def is_statistic(heading: str) -> bool:
    """Whether a matrix's column was computed from the samples, like a t-test or a mean."""
    return bool(_STATISTIC.search(_NOT_ALPHANUMERIC.sub(" ", heading.casefold()).strip()))


def summary_rows(ids: Iterable[str]) -> list[str]:
    """The ids of totals, and of the tallies of unassigned reads that HTSeq and STAR append."""
    return _SUMMARY_ROW.findall("\n".join(ids))


def find_column(headings: Iterable[str], wanted: str, source: object) -> str | None:
    """The heading that is `wanted`, exactly or else apart from case and punctuation."""
    headings = list(headings)
    found = [name for name in headings if name == wanted]
    found = found or [name for name in headings if plain(name) == plain(wanted) != ""]
    if len(found) > 1:
        raise StudyweaveError(
            f"{source} has several columns that could be {wanted!r}: {name_some(found)}. Rename all but one."
        )
    return found[0] if found else None


def first_of(headings: Sequence[str], wanted: Iterable[str]) -> int | None:
    """The position of the heading that comes first among the `wanted` plain names."""
    plain_headings = [plain(name) for name in headings]
    return next((plain_headings.index(name) for name in wanted if name in plain_headings), None)
