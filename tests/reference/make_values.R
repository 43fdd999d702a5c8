# Reference fits from mgcv, refund and pls. From the project's root:
#     Rscript tests/reference/make_values.R
suppressMessages({library(mgcv); library(refund); library(pls); library(splines); library(jsonlite)})

# Cubic B-splines on equally spaced knots that run past both ends, and their second-difference penalty.
basis <- function(p, k) splineDesign((-3:k) / (k - 3), seq(0, 1, length.out = p), ord = 4)
roughness <- function(k) crossprod(diff(diag(k), differences = 2))
# Tight enough that mgcv stops only at rounding error, which it reports as a step failure.
strict <- gam.control(epsilon = 1e-12, newton = list(conv.tol = 1e-12), mgcv.tol = 1e-14)

gasoline <- read.csv("bayesfda/datasets/gasoline.csv", check.names = FALSE)
X <- as.matrix(gasoline[-1])
y <- gasoline$octane

pspline <- function(method) {
  B <- basis(ncol(X), 20)
  Z <- X %*% B
  fit <- gam(y ~ Z, paraPen = list(Z = list(roughness(20))), method = method, control = strict)
  list(omega = drop(B %*% coef(fit)[-1]), lambda = unname(fit$sp), edf = sum(fit$edf), sigma = sqrt(fit$sig2),
       posterior_sd = sqrt(rowSums((B %*% fit$Vp[-1, -1]) * B)), se = sqrt(rowSums((B %*% fit$Ve[-1, -1]) * B)))
}

components <- function(method, count) {
  fit <- method(y ~ X, count, validation = "LOO")
  list(omega = drop(coef(fit)), loo_rmse = sqrt(mean((fit$validation$pred[, 1, count] - y)^2)))
}

dti <- read.csv("examples/data/dti.csv")
dti <- dti[complete.cases(dti), ]
cca <- basis(93, 10)
rcst <- basis(55, 8)
Z1 <- as.matrix(dti[grep("^cca_", names(dti))]) %*% cca
Z2 <- as.matrix(dti[grep("^rcst_", names(dti))]) %*% rcst
# A curved ω on each tract keeps both penalties away from their limits.
dti$score <- dti$pasat + 20 * drop(Z1 %*% sin(1:10) + Z2 %*% cos(1:8))
dti$subject <- factor(dti$subject)
several <- gam(score ~ Z1 + Z2 + sex + s(subject, bs = "re"), data = dti, method = "REML", control = strict,
               paraPen = list(Z1 = list(roughness(10)), Z2 = list(roughness(8))))
estimate <- function(pattern) unname(coef(several)[grep(pattern, names(coef(several)))])

write_json(list(
  versions = sapply(c("mgcv", "refund", "pls"), function(name) format(packageVersion(name)), simplify = FALSE),
  reml = pspline("REML"),
  gcv = pspline("GCV.Cp"),
  fpcr = list(omega = drop(fpcr(y, xfuncs = X, ncomp = 30, nbasis = 40, control = strict)$fhat)),
  pcr = components(pcr, 8),
  pls = components(plsr, 5),
  several = list(score = dti$score, cca = drop(cca %*% estimate("^Z1")), rcst = drop(rcst %*% estimate("^Z2")),
                 male = estimate("^sex"), subject = estimate("subject"), lambda = unname(several$sp),
                 sigma = sqrt(several$sig2), edf = sum(several$edf))
), "tests/reference/values.json", digits = I(11), auto_unbox = TRUE)
