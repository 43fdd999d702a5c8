# mgcv's p-value for each column of outcomes. relevance.py runs it as: Rscript relevance.R CURVES OUTCOMES
suppressMessages(library(mgcv))
files <- commandArgs(trailingOnly = TRUE)
X <- scale(as.matrix(read.table(files[1])), scale = FALSE)
outcomes <- as.matrix(read.table(files[2]))
t <- matrix(seq(0, 1, length.out = ncol(X)), nrow(X), ncol(X), byrow = TRUE)

setup <- gam(outcomes[, 1] ~ s(t, by = X, k = 15), fit = FALSE)
cat(apply(outcomes, 2, function(y) {
  setup$y <- y
  summary(gam(G = setup, method = "REML"))$s.table[1, "p-value"]
}))
