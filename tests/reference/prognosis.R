# Remakes prognosis.json: Rscript prognosis.R
library(survival)
set.seed(2)
n <- 240
study <- rep(c("a", "b", "c"), c(100, 80, 60))
age <- round(rnorm(n, 60, 8))
stage <- sample(c("I", "II", "III"), n, TRUE)
risk <- round(rnorm(n) + 0.5 * (stage == "III"), 1)
lifetime <- ceiling(rexp(n, exp(risk * c(a = 1, b = 0.2, c = 0.6)[study] + 0.03 * (age - 60)) / 20))
lost <- ceiling(runif(n, 0, 60))
data <- data.frame(study, age, stage, risk, time = pmin(lifetime, lost), event = as.integer(lifetime <= lost))
data$probability <- round(1 - exp(-0.6 * exp(0.7 * risk)), 4)
horizon <- 15

exact <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)
parts <- unname(split(data, study))
plain <- lapply(parts, function(own) coxph(Surv(time, event) ~ scale(risk), own, control = exact, x = TRUE))
adjusted <- lapply(parts, function(own) coxph(Surv(time, event) ~ scale(risk) + age + stage, own, control = exact))
ratios <- function(fits) {
  slope <- sapply(fits, function(fit) coef(fit)[[1]])
  error <- sapply(fits, function(fit) sqrt(vcov(fit)[1, 1]))
  pooled <- metafor::rma(slope, sei = error, method = "DL")
  list(ratio = exp(c(slope, pooled$b)), low = exp(c(slope - qnorm(0.975) * error, pooled$ci.lb)), i2 = pooled$I2)
}

library(prodlim)
scores <- lapply(parts, function(own) {
  riskRegression::Score(list(own$probability), Hist(time, event) ~ 1, own, times = horizon, null.model = FALSE)
})
roc <- pROC::roc(data$event, data$risk, direction = "<", quiet = TRUE)
sensitivities <- c(0.5, 0.8, 0.9, 1)

jsonlite::write_json(
  list(
    data = as.list(data), horizon = horizon, plain = ratios(plain), adjusted = ratios(adjusted),
    proportional = sapply(plain, function(fit) cox.zph(fit)$table[1, "p"]),
    auc = sapply(scores, function(own) own$AUC$score$AUC),
    brier = sapply(scores, function(own) own$Brier$score$Brier),
    observed = sapply(parts, function(own) 1 - summary(survfit(Surv(time, event) ~ 1, own), horizon)$surv),
    baseline_hazard = -log(summary(survfit(
      coxph(Surv(time, event) ~ risk, data, ties = "breslow", init = 1, iter.max = 0), data.frame(risk = 0)
    ), horizon)$surv),
    sensitivities = sensitivities,
    specificities = sapply(sensitivities, function(least) max(roc$specificities[roc$sensitivities >= least]))
  ),
  "prognosis.json", digits = I(12)
)
