"""The barcodes of TCGA and TARGET, which start with the patient and go on to the sample and its aliquot."""

import re

_BARCODE = re.compile(
    r"(?P<patient>TCGA-\w\w-\w{4}|TARGET-\d\d-\w{6})(?:-(?P<type>\d\d)[A-Z]?(?:-\w{2,4})*)?(?!\w)"
)
# By the first digit of the sample type code.
_TISSUES = {"0": "tumor", "1": "normal", "2": "control"}


def barcode_of(name: str) -> str:
    """The barcode that an id starts with, in upper case and with hyphens, or empty text."""
    found = _BARCODE.match(re.sub("[._]", "-", name.upper()))
    return found[0] if found else ""


def patient_in(name: str) -> str:
    found = _BARCODE.match(barcode_of(name))
    return found["patient"] if found else ""


def tissue_in(name: str) -> str:
    """`tumor`, `normal` or `control`, or empty text if the id does not say."""
    found = _BARCODE.match(barcode_of(name))
    return _TISSUES.get(found["type"][0], "") if found and found["type"] else ""
