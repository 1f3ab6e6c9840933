# Times rms' validate with backward selection on one table, and prints the seconds and its answer as JSON.
# usage: Rscript validation.R TABLE.csv FITTER SAMPLES
# FITTER is ols, lrm or cph. The response is y, with the column event for cph. Every other column is a candidate.
# The answer is the corrected R², AUC or C-index, and the corrected slope.
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1]); fitter <- arguments[2]; samples <- as.integer(arguments[3])
suppressMessages({ library(rms); library(survival) })
set.seed(1)
formula <- reformulate(setdiff(names(table), c("y", "event")), if (fitter == "cph") quote(Surv(y, event)) else "y")

run <- function(samples) {
  fit <- do.call(fitter, list(formula, data = table, x = TRUE, y = TRUE))
  capture.output(found <- suppressWarnings(validate(fit, B = samples, bw = TRUE, type = "individual")))
  corrected <- found[, "index.corrected"]
  c(if (fitter == "ols") corrected[["R-square"]] else (1 + corrected[["Dxy"]]) / 2, corrected[["Slope"]])
}

invisible(run(5))  # warm up
cat("\n"); flush(stdout())
times <- system.time(answer <- run(samples))
cat(jsonlite::toJSON(list(seconds = times[["elapsed"]], cpu = times[["user.self"]], answer = answer),
                     auto_unbox = TRUE, digits = 6))
