"""Download GEO accessions once, into a cache."""

import os
import re
from pathlib import Path
from typing import Any

from studyweave.errors import StudyweaveError
from studyweave.progress import announce
from studyweave.tables.opening import open_bytes

_FILES, _QUERIES = "https://ftp.ncbi.nlm.nih.gov", "https://www.ncbi.nlm.nih.gov"
_FOLDERS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}
_PATIENCE_IN_SECONDS = 120


class _NotAtGeoError(StudyweaveError):
    pass


def is_accession(name: str) -> bool:
    return bool(re.fullmatch(r"(?i:GSE|GDS|GPL)[0-9]{1,9}", name))


def fetch(accession: str, platform: str | None = None) -> Path:
    """The cached series matrix, data set or platform table. `platform` picks one of a series' several."""
    accession = accession.upper()
    kind, digits = accession[:3], accession[3:]
    mirror = os.environ.get("STUDYWEAVE_GEO_URL", "").rstrip("/")
    folder = f"{mirror or _FILES}/geo/{_FOLDERS[kind]}/{kind}{digits[:-3]}nnn/{accession}"
    if kind == "GSE":
        if platform and not is_accession(platform):
            raise StudyweaveError(f"platform must be an accession such as GPL570, not {platform!r}.")
        stems = [f"{accession}-{platform.upper()}", accession] if platform else [accession]
        urls = {
            name: f"{folder}/matrix/{name}" for name in (f"{stem}_series_matrix.txt.gz" for stem in stems)
        }
    elif kind == "GDS":
        urls = {f"{accession}.soft.gz": f"{folder}/soft/{accession}.soft.gz"}
    else:
        # Only some platforms have GEO's own annotation. The submitter's table comes from the query page,
        # since the platform's family file holds every sample ever measured on it.
        query = f"{mirror or _QUERIES}/geo/query/acc.cgi?targ=self&acc={accession}&form=text&view=full"
        urls = {f"{accession}.annot.gz": f"{folder}/annot/{accession}.annot.gz", f"{accession}.soft": query}
    return _first_available(accession, urls)


def _first_available(accession: str, urls: dict[str, str]) -> Path:
    import pooch

    cache = Path(os.environ.get("STUDYWEAVE_CACHE") or pooch.os_cache("studyweave")) / "geo"
    for name in urls:
        if (cache / name).is_file():
            return cache / name
    announce(f"Downloading {accession} from GEO into {cache}")
    pooch.get_logger().setLevel("WARNING")
    for name, url in urls.items():
        try:
            return Path(pooch.retrieve(url, None, name, cache, downloader=_download))
        except _NotAtGeoError:
            continue
        except OSError as error:
            raise StudyweaveError(
                f"Could not download {url} into {cache} ({error}). "
                "Try again, or fetch the file yourself and give its path."
            ) from error
    several = " If the series has several platforms, name one with the key `platform`."
    raise StudyweaveError(
        f"GEO has no file for {accession} at {url}. Check that the accession is right and public."
        + (several if accession.startswith("GSE") else "")
    )


def _download(url: str, temporary: str, _: Any) -> None:
    """Only a whole GEO file may enter the cache, and the query page answers mistakes with HTML."""
    import pooch

    try:
        pooch.HTTPDownloader(timeout=_PATIENCE_IN_SECONDS)(url, temporary, None)
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise _NotAtGeoError from error
        raise
    try:
        with open_bytes(Path(temporary)) as file:
            start = end = file.read(2**20)
            while chunk := file.read(2**20):
                end = end[-64:] + chunk
    except StudyweaveError as error:
        raise OSError("the download is damaged") from error
    if not start.lstrip().startswith((b"!", b"^")):
        raise _NotAtGeoError
    if "acc.cgi" in url and b"_table_end" not in end[-64:]:
        raise OSError("the answer holds no whole platform table")
