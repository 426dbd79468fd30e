"""`meta` beside limma with metafor, and beside limma with DerSimonian and Laird's formula over all genes at once."""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import best_of, run_r

import studyweave
from studyweave import api
from studyweave.differential.designs import adjusting_columns, studies_of
from studyweave.differential.pooling import pooled_tables
from studyweave.findings import Findings
from studyweave_methods.poolers.direction import Direction

TUBERCULOSIS = Path(__file__).resolve().parents[3] / "shared/data/tuberculosis/studies.toml"
_GENES_FOR_METAFOR = 300

# It prints the seconds of the analysis alone, or with reading and writing. metafor's are scaled up from a few genes.
PEER = f"""
started <- Sys.time()
library(data.table); suppressMessages(library(limma)); setDTthreads(2)
read <- function(name) fread(cmd = paste("zcat -f", shQuote(name)), data.table = FALSE)
studies <- lapply(Sys.glob(file.path(args[1], "*.expr.tsv*")), function(name) {{
  values <- read(name); sheet <- read(sub("expr.tsv.*", "samples.tsv", name))
  sheet <- sheet[sheet$class %in% args[2:3], ]
  x <- as.matrix(values[as.character(sheet[[1]])], rownames.force = FALSE)
  list(values = x, genes = values[[1]], is_case = sheet$class == args[3])
}})
loadNamespace("edgeR") -> loaded
if (args[5] != "whole command") started <- Sys.time()
genes <- unique(unlist(lapply(studies, function(own) own$genes)))
effect <- variance <- matrix(NA_real_, length(genes), length(studies))
for (at in seq_along(studies)) {{
  x <- studies[[at]]$values; design <- cbind(1, studies[[at]]$is_case)
  if (is.integer(x)) x <- voom(edgeR::calcNormFactors(edgeR::DGEList(x)), design)
  else if (max(x, na.rm = TRUE) > 100) x <- log2(pmax(x, 0) + 1)
  fit <- eBayes(lmFit(x, design)); rows <- match(studies[[at]]$genes, genes); unit <- sum(1 / table(design[, 2]))
  effect[rows, at] <- fit$t[, 2] * sqrt(unit); variance[rows, at] <- unit + effect[rows, at]^2 / (2 * fit$df.total)
}}
total <- function(x) rowSums(x, na.rm = TRUE)
w <- 1 / variance; q <- total(w * (effect - total(w * effect) / total(w))^2)
tau2 <- pmax((q - total(!is.na(w)) + 1) / (total(w) - total(w^2) / total(w)), 0, na.rm = TRUE)
w <- 1 / (variance + tau2); mean <- total(w * effect) / total(w); p <- 2 * pnorm(-abs(mean) * sqrt(total(w)))
pooled <- data.table(genes, mean, tau2, p, fdr = p.adjust(p, "BH"))
if (args[5] == "whole command") {{
  fwrite(pooled, tempfile()); fwrite(data.table(genes, effect, variance), tempfile())
}}
seconds <- as.numeric(Sys.time() - started, units = "secs")
if (args[4] == "metafor") {{
  loadNamespace("metafor") -> loaded
  some <- sample(which(total(!is.na(w)) > 1), {_GENES_FOR_METAFOR})
  spent <- system.time(for (g in some) try(suppressWarnings(metafor::rma(effect[g, ], variance[g, ])), TRUE))[[3]]
  seconds <- seconds + spent * sum(total(!is.na(w)) > 1) / length(some)
}}
cat(seconds)
"""


def statistics_of(collection):
    """Without the checks of the studies, which the peers do not make."""
    studies = list(studies_of(collection, adjusting_columns(collection, (), ()), centre=False))
    return pooled_tables(studies, api.gene_names(collection), Direction(), 2, Findings("fit"))


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        simulated = studyweave.simulate(50, 60, 15000).write(Path(scratch) / "studies")
        for name, file in {"tuberculosis": TUBERCULOSIS, "50 studies of 60 by 15,000": simulated}.items():
            loaded = studyweave.load_collection(file)
            command = [
                Path(sys.executable).with_name("studyweave"),
                "meta",
                file,
                "--out",
                Path(scratch) / "out",
            ]
            ours = {
                "statistics": best_of(lambda loaded=loaded: statistics_of(loaded.collection)),
                "with checks": best_of(lambda loaded=loaded: studyweave.meta(loaded)),
                "whole command": best_of(
                    lambda own=command: subprocess.run(own, check=True, capture_output=True), 2
                ),
            }
            for part, seconds in ours.items():
                for peer, target in (("metafor", 10), ("one formula", 2)):
                    theirs = run_r(PEER, file.parent, *loaded.collection.attrs["classes"], peer, part)
                    work, peer = f"`meta`, {name}, {part}", f"limma and {peer}"
                    yield {"work": work, "ours": seconds, "peer": peer, "theirs": theirs, "target": target}
