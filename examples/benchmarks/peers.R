# Time the R peers on one data set: Rscript peers.R FOLDER ROWS POINTS, or --dti FILE. Prints names and seconds.
suppressMessages({library(mgcv); library(refund); library(pls); library(splines)})
arguments <- commandArgs(trailingOnly = TRUE)

# The best of at least three runs and two seconds, or of fewer where one run is slow.
report <- function(name, job) {
  times <- c()
  while ((length(times) < 3 || sum(times) < 2) && sum(times) < 12) {
    start <- Sys.time()
    job()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  cat(name, "\t", min(times), "\n", sep = "")
}

if (arguments[1] == "--dti") {
  dti <- read.csv(arguments[2])
  dti <- dti[complete.cases(dti), ]
  study <- data.frame(pasat = dti$pasat, sex = factor(dti$sex), subject = factor(dti$subject))
  study$cca <- as.matrix(dti[grep("^cca_", names(dti))])
  study$rcst <- as.matrix(dti[grep("^rcst_", names(dti))])
  report("pfr, DTI", function() {
    pfr(pasat ~ lf(cca, bs = "ps", k = 40, integration = "trapezoidal") +
          lf(rcst, bs = "ps", k = 40, integration = "trapezoidal") + sex + s(subject, bs = "re"), data = study)
  })
  quit()
}

n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
X <- matrix(readBin(file.path(arguments[1], "X"), "double", n * p), n, byrow = TRUE)
y <- readBin(file.path(arguments[1], "y"), "double", n)

report("bam", function() {
  Z <- X %*% splineDesign((-3:40) / 37, seq(0, 1, length.out = p), ord = 4)
  bam(y ~ Z, paraPen = list(Z = list(crossprod(diff(diag(40), differences = 2)))))
})
report("pfr", function() pfr(y ~ lf(X, bs = "ps", k = 40, integration = "trapezoidal"), data = list(y = y, X = X)))
report("fpcr", function() capture.output(invisible(fpcr(y, xfuncs = X, ncomp = 30, nbasis = 40))))
report("plsr", function() plsr(y ~ X, 20, validation = "CV"))
