"""Read the samples that a saved model is to score."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from studyweave.data.collection import Array
from studyweave.data.scale import InputScale
from studyweave.findings import Findings
from studyweave.loading.collapse import Collapser
from studyweave.loading.files import Files, read_file, table_of
from studyweave.loading.genes.aliases import unpack_aliases
from studyweave.loading.genes.names import GeneRules
from studyweave.loading.genes.probes import ProbeTable, find_genes
from studyweave.loading.orientation import orient
from studyweave.loading.scales import check_samples, store


@frozen(eq=False)
class NewSamples:
    values: pd.DataFrame  # samples, in the file's order, by every gene that it lists
    scales: Array  # linear or log2, for each sample
    findings: Findings


def load_new_samples(
    path: str | Path,
    probes: str | Path | None = None,
    gene: str | None = None,
    scale: InputScale | None = None,
    conventions: Mapping[str, Any] | None = None,
    known_genes: Collection[str] = (),
) -> NewSamples:
    """Read a matrix as a model's training studies were read. No sample affects another's values."""
    model, files = conventions or {}, Files(Path())
    path = files.locate(str(path))
    reading = orient(read_file(path, "expression"), path, known_genes=known_genes)
    reading = check_samples(reading, scale, path)
    findings = Findings("reading")
    findings.note(*reading.notes)
    table = None if probes is None else ProbeTable(*files.table(str(probes), "probes"))
    rules = GeneRules(
        model.get("collapse", "mean"),
        model.get("shared_probes", "keep"),
        unpack_aliases(model.get("aliases", {})),
        model.get("probe_matches", {}),
    )
    naming = find_genes(reading, path, table, rules, findings, gene, model.get("gene"), known_genes)
    frame, genes = table_of(reading, "expression"), Collapser(naming.rows, naming.genes)
    values, scales = store(frame.to_numpy().T, np.arange(frame.shape[1]), genes, rules.collapse, scale)
    return NewSamples(pd.DataFrame(values, frame.columns, genes.names, copy=False), scales, findings)
