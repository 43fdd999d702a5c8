# One fit of repeated measures by lme4 or mgcv; it prints the CPU seconds. groups.py runs it:
#     Rscript groups.R FOLDER PEER SLOPE
suppressMessages({library(mgcv); library(lme4); library(splines)})
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(file.path(arguments[1], "rows.csv"))
X <- matrix(readBin(file.path(arguments[1], "X"), "double", 100 * nrow(data)), ncol = 100, byrow = TRUE)
data$subject <- factor(data$subject)
data$time <- data$time - mean(data$time)
has_slope <- arguments[3] == "True"
B <- splineDesign((-3:40) / 37, seq(0, 1, length.out = 100), ord = 4)

by_lme4 <- function() { # lme4 has no penalty on a spline, so it is spared that λ
  data$Z <- X %*% B
  formula <- if (has_slope) y ~ Z + time + (1 + time || subject) else y ~ Z + time + (1 | subject)
  lmer(formula, data, control = lmerControl(calc.derivs = FALSE, check.scaleX = "ignore"))
}
by_bam <- function() {
  data$Z <- X %*% B
  formula <- y ~ Z + time + s(subject, bs = "re")
  if (has_slope) formula <- update(formula, ~ . + s(subject, time, bs = "re"))
  bam(formula, data = data, discrete = TRUE, paraPen = list(Z = list(crossprod(diff(diag(40), differences = 2)))))
}
job <- if (arguments[2] == "lme4") by_lme4 else by_bam
cat(min(replicate(if (arguments[2] == "lme4") 3 else 1, sum(system.time(job())[1:2]))))
