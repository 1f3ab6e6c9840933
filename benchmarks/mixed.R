# Times lme4, alone or under MuMIn, on one table, and prints the seconds and its answer as JSON.
# usage: Rscript mixed.R JOB TABLE.csv [FORMULA FAMILY [KEPT_TERM ...]]
# JOB is dredge, whose answer is the best terms by AICc; model.avg, whose answer is the full average's estimates and
# errors; fit, whose answer is the log-likelihood; or InstEval, which writes that table to TABLE.csv.
arguments <- commandArgs(TRUE)
job <- arguments[1]; family <- arguments[4]; kept <- arguments[-(1:4)]
suppressMessages(library(lme4))
if (job == "InstEval") {
  write.csv(InstEval[c("y", "service", "s", "d", "dept")], arguments[2], row.names = FALSE)
  cat("\n", jsonlite::toJSON(list(rows = nrow(InstEval)), auto_unbox = TRUE))
  quit()
}
if (job != "fit") suppressMessages(library(MuMIn))
options(na.action = "na.fail")
table <- read.csv(arguments[2], stringsAsFactors = TRUE)
formula <- as.formula(arguments[3])
call <- if (family == "gaussian") bquote(lmer(.(formula), table, REML = FALSE)) else bquote(glmer(.(formula), table, .(family)))
full <- eval(call)  # This warms up, and is not timed because only dredge's time grows with the number of models.

every <- function() suppressMessages(dredge(full, rank = "AICc", fixed = kept))
jobs <- list(
  dredge = function() {
    best <- every()[1, ]
    I(intersect(getAllTerms(full), names(best)[!is.na(unlist(best))]))
  },
  model.avg = function() {
    average <- coefTable(model.avg(every()), full = TRUE, adjust.se = FALSE)[-1, ]
    list(estimate = as.list(average[, 1]), se = as.list(average[, 2]))
  },
  fit = function() {
    fit <- eval(call)
    vcov(fit)
    c(logLik(fit))
  })

cat("\n"); flush(stdout())
seconds <- system.time(answer <- jobs[[job]]())[["elapsed"]]
if (seconds < 1) seconds <- min(replicate(3, system.time(jobs[[job]]())[["elapsed"]]))
cat(jsonlite::toJSON(list(seconds = seconds, answer = answer), auto_unbox = TRUE, digits = 8))
