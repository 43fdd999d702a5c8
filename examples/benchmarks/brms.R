# One brms fit, for sampling_speed.py, which writes the folder and reads the results from it.
#
#     Rscript brms.R FOLDER FAMILY ITERATIONS CORES
#
# FOLDER holds scalars.csv (y, and perhaps sex and subject) and, for each curve, curve_NAME.csv with the grid as its
# first row and the quadrature-weighted curves below it.

started <- Sys.time()
suppressMessages(library(brms))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
iterations <- as.integer(arguments[3])
cores <- as.integer(arguments[4])
since <- function(start) as.numeric(Sys.time() - start, units = "secs")

data <- read.csv(file.path(folder, "scalars.csv"))
terms <- c(if ("sex" %in% names(data)) "sex", if ("subject" %in% names(data)) "(1 | subject)")
for (file in list.files(folder, "^curve_")) {
  name <- sub("curve_(.*)[.]csv", "\\1", file)
  values <- unname(as.matrix(read.csv(file.path(folder, file), header = FALSE)))
  data[[paste0("T", name)]] <- matrix(values[1, ], nrow(data), ncol(values), byrow = TRUE)
  data[[paste0("X", name)]] <- values[-1, ]
  terms <- c(terms, sprintf('s(T%s, by = X%s, bs = "cr", k = 40)', name, name))
}

first <- brm(
  reformulate(terms, "y"), data = data, family = arguments[2],
  chains = 4, iter = iterations, cores = cores, seed = 1, refresh = 0, silent = 2
)
first_seconds <- since(started)

started <- Sys.time()
warm <- update(first, recompile = FALSE, cores = cores, seed = 2, refresh = 0, silent = 2)
warm_seconds <- since(started)

predictor <- posterior_linpred(warm)
predictor <- predictor[, seq(1, ncol(predictor), by = ceiling(ncol(predictor) / 100))]
ess <- min(apply(predictor, 2, function(draws) posterior::ess_bulk(matrix(draws, ncol = 4))))
scalars <- posterior::as_draws_array(warm, variable = "^(sds_|sd_|sigma|nu)", regex = TRUE)
ess <- min(ess, apply(scalars, 3, posterior::ess_bulk))
divergences <- sum(subset(nuts_params(warm), Parameter == "divergent__")$Value)
write.csv(
  data.frame(first = first_seconds, warm = warm_seconds, ess = ess, divergences = divergences),
  file.path(folder, "brms.csv"), row.names = FALSE
)
