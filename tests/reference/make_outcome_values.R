# Reference fits of the binomial, gamma, beta, ordinal and Cox models, from mgcv. From the project's root:
#     Rscript tests/reference/make_outcome_values.R
suppressMessages({library(mgcv); library(splines); library(jsonlite)})

basis <- function(p, k) splineDesign((-3:k) / (k - 3), seq(0, 1, length.out = p), ord = 4)
roughness <- function(k) crossprod(diff(diag(k), differences = 2))

dti <- read.csv("examples/data/dti.csv")
X <- as.matrix(dti[grep("^cca_", names(dti))])
male <- as.numeric(dti$sex == "male")[complete.cases(X)]
X <- X[complete.cases(X), ]
n <- nrow(X)
B <- basis(93, 12)
Z <- X %*% B

set.seed(1)
signal <- drop(scale(X %*% sin(seq(0, 9, length.out = 93)))) + 0.4 * male
trials <- sample(1:12, n, replace = TRUE)
successes <- rbinom(n, trials, plogis(0.6 * signal - 0.5))
amount <- signif(rgamma(n, 4, 4 / exp(0.4 * signal)), 5)
share <- signif(rbeta(n, 15 * plogis(0.4 * signal - 1), 15 * plogis(1 - 0.4 * signal)), 5)
grade <- findInterval(1.2 * signal + rlogis(n), c(-1.5, 0, 1, 2.5)) + 1
# A log-logistic baseline, which no Weibull hazard is. Times are in whole days, so some are tied.
onset <- 300 * expm1(rexp(n) / exp(0.7 * signal))^(1 / 2.5)
leaving <- runif(n, 100, 900)
days <- ceiling(pmin(onset, leaving))
event <- as.numeric(onset < leaving)

described <- function(fit) {
  own <- grep("^Z", names(coef(fit)))
  place <- match("male", names(coef(fit)))
  list(
    lambda = unname(fit$sp),
    omega = drop(B %*% coef(fit)[own]),
    se = sqrt(rowSums((B %*% fit$Vp[own, own]) * B)),
    male = unname(coef(fit)[place]),
    male_se = sqrt(fit$Vp[place, place])
  )
}

penalty <- list(Z = list(roughness(12)))
binomial_fit <- gam(cbind(successes, trials - successes) ~ male + Z, binomial, paraPen = penalty, method = "REML")
gamma_fit <- gam(amount ~ male + Z, Gamma("log"), paraPen = penalty, method = "REML")
beta_fit <- gam(share ~ male + Z, betar(), paraPen = penalty, method = "REML")
ordinal_fit <- gam(grade ~ male + Z, ocat(R = 5), paraPen = penalty, method = "REML")
cox_fit <- gam(days ~ male + Z, cox.ph(), weights = event, paraPen = penalty, method = "REML")

# mgcv's λ is relative to its scale, which is 1/shape for the gamma family.
gamma_fit$sp <- gamma_fit$sp / gamma_fit$reml.scale

rows <- rep(1:4, each = 3)
at <- list(Z = Z[rows, ], male = male[rows], days = rep(c(150, 300, 500), 4))
curves <- predict(cox_fit, at, type = "response", se.fit = TRUE)

write_json(list(
  mgcv = format(packageVersion("mgcv")),
  data = list(trials = trials, successes = successes, amount = amount, share = share, grade = grade, days = days, event = event),
  binomial = described(binomial_fit),
  gamma = c(described(gamma_fit), list(shape = 1 / gamma_fit$reml.scale)),
  beta = c(described(beta_fit), list(precision = beta_fit$family$getTheta(TRUE))),
  ordinal = c(described(ordinal_fit), list(cutpoints = ordinal_fit$family$getTheta(TRUE))),
  cox = c(described(cox_fit), list(survival = unname(drop(curves$fit)), survival_se = unname(drop(curves$se.fit))))
), "tests/reference/outcome_values.json", digits = I(7), auto_unbox = TRUE)
