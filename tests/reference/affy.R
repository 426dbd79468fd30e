# Remakes affy.json: Rscript affy.R
suppressMessages(library(affy))
set.seed(7)
sizes <- c(1, 2, 3, 4, 40, rep(c(11, 16, 20), 25))
set <- rep(seq_along(sizes), sizes)
n <- length(set)
level <- rnorm(length(sizes), 6.5, 2)[set] + rnorm(n, 0, 0.8)
probes <- sapply(1:9, function(array) {
  signal <- 2^(level + rnorm(length(sizes), 0, 0.4)[set] + rnorm(n, 0, 0.15))
  dust <- (runif(n) < if (array == 4) 0.03 else 0.002) * runif(n, 500, 9000)
  round((signal + rnorm(n, 90, 9) + dust) * rlnorm(1, 0, 0.2))
})
probes[set == 9, 2] <- 30 * probes[set == 9, 2]  # one array dominates a probe set
probes[which(set == 12)[3], ] <- round(runif(9, 100, 5000))  # and one probe is noise

cells <- list2env(split.data.frame(cbind(pm = 1:n, mm = NA), sprintf("%05d_at", set - 1)))
batch <- new("AffyBatch", exprs = probes, cdfName = "cells", nrow = n, ncol = 1)
normalized <- pm(normalize(batch, "invariantset", type = "pmonly"))
fit <- function(values) suppressWarnings(lapply(split.data.frame(values, set), function(x) fit.li.wong(t(x))))
fits <- fit(probes)
jsonlite::write_json(list(
  sizes = sizes, probes = t(probes), rma = unname(t(exprs(rma(batch, verbose = FALSE)))),
  invariant = which(normalize.invariantset(probes[, 1], probes[, 2])$i.set) - 1,
  normalized = unname(normalized[, 1]),
  theta = unname(sapply(fits, `[[`, "theta")),
  is_outlier = unname(sapply(fits, function(x) rep_len(x$theta.outliers %in% TRUE, 9))),
  n_probe_outliers = sum(unlist(lapply(fits, `[[`, "phi.outliers")), na.rm = TRUE),
  li_wong = unname(sapply(fit(normalized), `[[`, "theta"))
), "affy.json", digits = 9, auto_unbox = TRUE)
