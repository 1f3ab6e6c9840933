# Writes validate.json: what rms' validate and survival's concordance give. Run it from the repository's root:
#   Rscript tests/reference/validate.R
# Needs rms, survival and jsonlite.
suppressMessages({ library(rms); library(survival); library(jsonlite) })
set.seed(1)
RUNS <- 10; SAMPLES <- 100

tables <- list(birthwt = read.csv("src/modelsel/data/tables/birthwt.csv", stringsAsFactors = TRUE),
               gbsg = read.csv("tests/reference/gbsg.csv"), heart = read.csv("tests/reference/heart.csv"))
tables$attitude <- read.csv("tests/reference/attitude.csv")

# A column of validate's table under modelsel's names.
renamed <- function(column, fitter) switch(fitter,
  ols = c(r2 = column[["R-square"]], rmse = sqrt(column[["MSE"]]), calibration_slope = column[["Slope"]]),
  lrm = c(auc = (1 + column[["Dxy"]]) / 2, brier = column[["B"]], calibration_slope = column[["Slope"]]),
  cph = c(c_index = (1 + column[["Dxy"]]) / 2, calibration_slope = column[["Slope"]]))

# With type = "individual", a term goes if that alone lowers AIC, as in a backward search.
by_rms <- function(fitter, table, formula, backward) {
  fit <- do.call(fitter, list(as.formula(formula), data = tables[[table]], x = TRUE, y = TRUE))
  capture.output(runs <- replicate(RUNS, rms::validate(fit, B = SAMPLES, bw = backward, type = "individual"), FALSE))
  corrected <- sapply(runs, function(run) renamed(run[, "index.corrected"], fitter))
  list(fitter = fitter, table = table, formula = formula, backward = backward,
       apparent = as.list(renamed(runs[[1]][, "index.orig"], fitter)), corrected = as.list(rowMeans(corrected)),
       se = as.list(apply(corrected, 1, sd) / sqrt(RUNS)))
}
cases <- list(
  c("ols", "attitude", "rating ~ complaints + privileges + learning + raises + critical + advance"),
  c("lrm", "birthwt", "low ~ age + lwt + race + smoke + ptl + ht + ui + ftv"),
  c("cph", "gbsg", "Surv(rfstime, status) ~ age + meno + size + grade + nodes + pgr + er + hormon"))
bootstraps <- unlist(lapply(cases, function(case) lapply(c(FALSE, TRUE), function(backward)
  by_rms(case[1], case[2], case[3], backward))), recursive = FALSE)

# The tests add the same column of weights.
by_concordance <- function(table, formula, weights = NULL) {
  d <- tables[[table]]; d$w <- 0.5 + seq_len(nrow(d)) %% 7 / 4
  fit <- do.call(coxph, list(as.formula(formula), d, weights = if (!is.null(weights)) d$w, robust = FALSE))
  list(table = table, formula = formula, weights = weights, c_index = concordance(fit)$concordance)
}
concordances <- list(
  by_concordance("gbsg", "Surv(ceiling(rfstime / 365), status) ~ grade + hormon"),
  by_concordance("gbsg", "Surv(rfstime, status) ~ size + pgr + strata(grade)", "w"),
  by_concordance("gbsg", "Surv(rfstime, status) ~ size + pgr + offset(log(nodes) / 2)"),
  by_concordance("heart", "Surv(start, stop, event) ~ age + year + transplant + strata(surgery)"))

write_json(list(rms = format(packageVersion("rms")), bootstraps = bootstraps, concordances = concordances),
           "tests/reference/validate.json", auto_unbox = TRUE, digits = 8, null = "null", pretty = TRUE)
