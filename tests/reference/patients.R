# Remakes patients.json: Rscript patients.R
suppressMessages(library(limma))
set.seed(11)
simulate <- function(patient, label) {
  spread <- exp(rnorm(30, 0, 0.6))
  own <- matrix(rnorm(30 * max(patient)), 30)[, patient]
  round(spread * (own + matrix(rnorm(30 * length(patient)), 30)) + outer(rnorm(30), label), 2)
}
result <- function(values, patient, label, fit) {
  list(values = t(values), patient = patient, label = label, t = fit$t[, 2], p_value = fit$p.value[, 2])
}

patient <- rep(1:6, each = 2)
label <- rep(0:1, 6)
values <- simulate(patient, label)
paired <- result(values, patient, label, eBayes(lmFit(values, model.matrix(~ label + factor(patient)))))

patient <- rep(1:7, each = 3)
label <- as.numeric(patient > 3)
values <- simulate(patient, label)
fit <- eBayes(lmFit(avearrays(values, patient), model.matrix(~ label[!duplicated(patient)])))
jsonlite::write_json(
  list(paired = paired, repeated = result(values, patient, label, fit)), "patients.json", digits = I(10)
)
