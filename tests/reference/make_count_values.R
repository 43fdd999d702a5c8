# Reference fits of counts and classes, from mgcv and glm. From the project's root:
#     Rscript tests/reference/make_count_values.R
suppressMessages({library(mgcv); library(splines); library(jsonlite)})

basis <- function(p, k) splineDesign((-3:k) / (k - 3), seq(0, 1, length.out = p), ord = 4)
roughness <- function(k) crossprod(diff(diag(k), differences = 2))

dti <- read.csv("examples/data/dti.csv")
X <- as.matrix(dti[grep("^cca_", names(dti))])
subject <- factor(dti$subject[complete.cases(X)] %% 20)
X <- X[complete.cases(X), ]
B <- basis(93, 12)
Z <- X %*% B

set.seed(1)
signal <- drop(scale(X %*% sin(seq(0, 9, length.out = 93))))
class <- rbinom(nrow(X), 1, plogis(1.5 * signal))
count <- rpois(nrow(X), exp(1 + 0.5 * signal + rnorm(20, 0, 0.4)[subject]))

described <- function(fit, B, covariance) {
  own <- 1 + seq_len(ncol(B))
  list(omega = drop(B %*% coef(fit)[own]), se = sqrt(rowSums((B %*% covariance[own, own]) * B)))
}
penalized <- function(formula, family) {
  fit <- gam(formula, family, paraPen = list(Z = list(roughness(12))), method = "REML")
  c(described(fit, B, fit$Ve), list(lambda = unname(fit$sp)))
}
plain <- function(y, family) {
  fit <- glm(y ~ I(X %*% basis(93, 5)), family)
  described(fit, basis(93, 5), vcov(fit))
}

write_json(list(
  mgcv = format(packageVersion("mgcv")),
  class = class,
  count = count,
  binomial = penalized(class ~ Z, binomial),
  poisson = penalized(count ~ Z, poisson),
  poisson_group = penalized(count ~ Z + s(subject, bs = "re"), poisson),
  binomial_glm = plain(class, binomial),
  poisson_glm = plain(count, poisson)
), "tests/reference/count_values.json", digits = I(7), auto_unbox = TRUE)
