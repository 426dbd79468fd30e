"""Write a first collection file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from studyweave.loading.collection_file.starter import draft_collection
from studyweave.results.files import check_file_writable, write_file


def init(files: Sequence[str | Path], out: str | Path = "studies.toml") -> pd.DataFrame:
    """Write a commented collection file for `files`, and return the columns that could hold the class."""
    out = Path(out)
    check_file_writable(out, "init")
    draft = draft_collection([Path(file) for file in files], out.parent)
    write_file(out, "init", lambda path: path.write_text(draft.text, "utf-8"))
    return draft.candidates
