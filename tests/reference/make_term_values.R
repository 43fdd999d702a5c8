# Reference fits of smooths, offsets and curves by a factor, from mgcv. From the project's root:
#     Rscript tests/reference/make_term_values.R
suppressMessages({library(mgcv); library(splines); library(jsonlite)})

dti <- read.csv("examples/data/dti.csv")
X <- as.matrix(dti[grep("^cca_", names(dti))])
X <- X[complete.cases(X), ]
n <- nrow(X)
B <- splineDesign((-3:12) / 9, seq(0, 1, length.out = 93), ord = 4)
S <- crossprod(diff(diag(12), differences = 2))
Z <- X %*% B

set.seed(1)
age <- round(20 + 50 * rbeta(n, 2, 4), 1)
hour <- sample(0:23, n, replace = TRUE)
arm <- factor(sample(c("a", "b"), n, replace = TRUE))
known <- round(rnorm(n, 0, 0.5), 2)
signal <- function(speed) drop(scale(X %*% sin(seq(0, speed, length.out = 93))))
eta <- signal(9) + sin(age / 6) + cos(2 * pi * hour / 24) + known
y <- round(eta + rnorm(n, 0, 0.5), 3)
count <- rpois(n, exp(1 + eta / 2 + known / 2))
y_by_arm <- round(ifelse(arm == "a", signal(9), 1 + signal(14)) + rnorm(n, 0, 0.3), 3)
count_by_arm <- rpois(n, exp(2 + ifelse(arm == "a", signal(9), signal(14)) / 2))

tight <- gam.control(epsilon = 1e-12, newton = list(conv.tol = 1e-11))
linear <- function(fit, rows) list(mean = drop(rows %*% coef(fit)), se = sqrt(rowSums((rows %*% fit$Vp) * rows)))
rows_of <- function(fit, prefix, shapes) {
  rows <- matrix(0, nrow(shapes), length(coef(fit)))
  rows[, startsWith(names(coef(fit)), prefix)] <- shapes
  rows
}

# The first and last ages lie outside the training range, and the last hour in the next day.
at <- data.frame(age = c(19, 25, 30, 37.5, 45, 55, 63), hour = c(0, 3.5, 8, 12, 17, 23.5, 26))
with_smooths <- function(outcome, family) {
  fit <- gam(outcome ~ Z + s(age, bs = "cr", k = 10) + s(hour, bs = "cc", k = 8) + offset(known), family,
             paraPen = list(Z = list(S)), knots = list(hour = c(0, 24)), method = "REML", control = tight)
  list(
    omega = linear(fit, rows_of(fit, "Z", B)),
    age = linear(fit, rows_of(fit, "s(age)", PredictMat(fit$smooth[[1]], at))),
    hour = linear(fit, rows_of(fit, "s(hour)", PredictMat(fit$smooth[[2]], at))),
    fitted = unname(fitted(fit))[1:20],
    edf = sum(fit$edf)
  )
}

Za <- Z * (arm == "a")
Zb <- Z * (arm == "b")
by_arm <- function(outcome, family) {
  fit <- gam(outcome ~ arm + Za + Zb, family, paraPen = list(Za = list(S), Zb = list(S)), method = "REML", control = tight)
  a <- rows_of(fit, "Za", B)
  b <- rows_of(fit, "Zb", B)
  list(a = linear(fit, a), b = linear(fit, b), contrast = linear(fit, b - a), fitted = unname(fitted(fit))[1:20])
}

write_json(list(
  mgcv = format(packageVersion("mgcv")),
  columns = list(age = age, hour = hour, arm = arm, known = known, y = y, count = count,
                 y_by_arm = y_by_arm, count_by_arm = count_by_arm),
  at = as.list(at),
  gaussian = with_smooths(y, gaussian),
  poisson = with_smooths(count, poisson),
  gaussian_by_arm = by_arm(y_by_arm, gaussian),
  poisson_by_arm = by_arm(count_by_arm, poisson)
), "tests/reference/term_values.json", digits = I(9), auto_unbox = TRUE)
