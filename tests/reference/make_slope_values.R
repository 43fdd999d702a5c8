# A random intercept and slope from mgcv. From the project's root:
#     Rscript tests/reference/make_slope_values.R
suppressMessages({library(mgcv); library(splines); library(jsonlite)})

dti <- read.csv("examples/data/dti.csv")
dti <- dti[complete.cases(dti[c("pasat", grep("^cca_", names(dti), value = TRUE))]), ]
B <- splineDesign((-3:10) / 7, seq(0, 1, length.out = 93), ord = 4)
Z <- as.matrix(dti[grep("^cca_", names(dti))]) %*% B
dti$subject <- factor(dti$subject)
dti$centred <- dti$visit - mean(dti$visit)
# A curved ω and a slope for each subject keep every penalty away from its limits.
dti$score <- dti$pasat + 20 * drop(Z %*% sin(1:10)) + 3 * sin(as.integer(dti$subject)) * dti$centred

# So tight that mgcv stops only at rounding error, which it reports as a step failure.
fit <- gam(score ~ Z + visit + s(subject, bs = "re") + s(subject, centred, bs = "re"), data = dti, method = "REML",
           paraPen = list(Z = list(crossprod(diff(diag(10), differences = 2)))),
           control = gam.control(epsilon = 1e-12, newton = list(conv.tol = 1e-12), mgcv.tol = 1e-14))
part <- function(values, start) unname(values[startsWith(names(coef(fit)), start)])
lambda <- unname(fit$sp / c(1, sapply(fit$smooth, `[[`, "S.scale"))) # mgcv rescales a smooth's penalty
sds <- sqrt(diag(fit$Vp))

write_json(list(
  mgcv = format(packageVersion("mgcv")), score = dti$score, omega = drop(B %*% part(coef(fit), "Z")),
  visit = part(coef(fit), "visit"), lambda = lambda, sigma = sqrt(fit$sig2), edf = sum(fit$edf),
  effects = part(coef(fit), "s(subject"), effect_sds = part(sds, "s(subject"), fitted = unname(fitted(fit)),
  residual_dof = nrow(dti) - 4
), "tests/reference/slope_values.json", digits = I(11), auto_unbox = TRUE)
