# mgcv's side of laplace_speed.py:  Rscript laplace_speed.R FOLDER FAMILY ROWS POINTS SPLINES
suppressMessages({library(mgcv); library(splines)})

given <- commandArgs(trailingOnly = TRUE)
folder <- given[1]
family <- list(bernoulli = binomial, poisson = poisson, negative_binomial = nb)[[given[2]]]
n <- as.integer(given[3])
p <- as.integer(given[4])
k <- as.integer(given[5])
X <- matrix(readBin(file.path(folder, "X"), "double", n * p), n, p, byrow = TRUE)
y <- readBin(file.path(folder, "y"), "double", n)

# The same basis and penalty as PSpline(k). Building them is timed, as it is for bayesfda.
omega_by <- function(fitter, ...) {
  B <- splineDesign((-3:k) / (k - 3), seq(0, 1, length.out = p), ord = 4)
  Z <- X %*% B
  fit <- fitter(y ~ Z, family(), paraPen = list(Z = list(crossprod(diff(diag(k), differences = 2)))), ...)
  drop(B %*% coef(fit)[-1])
}

# R's clock counts milliseconds, so quick fits are timed in batches.
least_time <- function(job) {
  batch_time <- function(count) sum(system.time(for (i in seq_len(count)) omega <<- job(), gcFirst = FALSE)[1:2]) / count
  times <- batch_time(1)
  count <- ceiling(0.1 / max(times, 0.01))
  while (length(times) < 8 && sum(times) * count < 3) times <- c(times, batch_time(count))
  min(times)
}

seconds <- c(bam = least_time(function() omega_by(bam)), gam = least_time(function() omega_by(gam, method = "REML")))
writeBin(c(seconds[["gam"]], seconds[["bam"]], omega), file.path(folder, "answer"))
