# mgcv's side of daily_series.py:  Rscript daily_series.R FOLDER FAMILY SPLINES KNOTS
suppressMessages({library(mgcv); library(splines)})

given <- commandArgs(trailingOnly = TRUE)
folder <- given[1]
family <- list(poisson = poisson, negative_binomial = nb)[[given[2]]]
k <- as.integer(given[3])
n_knots <- as.integer(given[4])
table <- read.csv(file.path(folder, "table.csv"))
X <- as.matrix(table[grep("^temp_lag", names(table))])
y <- table$death
time <- as.numeric(as.Date(table$date))

# The same bases and penalties as PSpline(k) and Smooth("date", n_knots).
omega_by <- function(fitter, ...) {
  B <- splineDesign((-3:k) / (k - 3), seq(0, 1, length.out = ncol(X)), ord = 4)
  Z <- X %*% B
  penalty <- list(Z = list(crossprod(diff(diag(k), differences = 2))))
  fit <- fitter(y ~ Z + s(time, bs = "cr", k = n_knots), family(), paraPen = penalty, ...)
  drop(B %*% coef(fit)[1 + seq_len(k)])
}

least_time <- function(job, repeats) min(replicate(repeats, sum(system.time(omega <<- job())[1:2])))

bams <- c(least_time(function() omega_by(bam), 4), least_time(function() omega_by(bam, discrete = TRUE), 4))
seconds <- c(least_time(function() omega_by(gam, method = "REML"), 2), bams)
writeBin(c(seconds, omega), file.path(folder, "answer"))
