# Times one R package on one table, and prints the seconds and its answer as JSON. run.py and sweep.py call this.
# usage: Rscript peers.R PACKAGE JOB TABLE.csv FAMILY [DRAWS, FORMULA or THETA]
# The response is y, and every other column a candidate.
arguments <- commandArgs(TRUE)
package <- arguments[1]; job <- arguments[2]; family <- arguments[4]
table <- read.csv(arguments[3], colClasses = sapply(read.csv(arguments[3], nrows = 1000), class))
set.seed(1)
suppressMessages(library(package, character.only = TRUE))
options(na.action = "na.fail")

links <- list(gaussian = gaussian(), binomial = binomial(), probit = binomial("probit"),
              cloglog = binomial("cloglog"), poisson = poisson(), gamma = Gamma("log"))
fit <- function(formula, table) {
  environment(formula) <- environment()
  eval(switch(family, gaussian = bquote(lm(.(formula), table)), "negative-binomial" = bquote(MASS::glm.nb(.(formula), table)),
              bquote(glm(.(formula), links[[family]], table))))
}

# The lasso's answer is its terms, and that of its kin the least held-out loss.
penalised <- function(table, alpha, relax = FALSE) {
  x <- as.matrix(table[names(table) != "y"])
  own <- if (family %in% c("gaussian", "binomial", "poisson")) family else links[[family]]
  if (family == "negative-binomial") own <- MASS::negative.binomial(as.numeric(arguments[5]))
  cv <- cv.glmnet(x, table$y, family = own, alpha = alpha, relax = relax, foldid = (seq_len(nrow(x)) - 1) %% 10 + 1)
  if (job == "glmnet") return(colnames(x)[coef(cv, s = "lambda.min")[-1] != 0])
  min(if (relax) sapply(cv$relaxed$statlist, function(each) min(each$cvm)) else cv$cvm)
}

jobs <- list(
  step = function(table) labels(terms(step(fit(as.formula(arguments[5]), table), k = log(nrow(table)), trace = 0))),
  aic = function(table) sapply(c(y ~ x1, y ~ x1 + x2, y ~ x0 + x1 + x2), function(formula) {
    own <- logLik(fit(formula, table)); k <- attr(own, "df")
    -2 * own + 2 * k * nrow(table) / (nrow(table) - k - 1)
  }),
  lmSubsets = function(table) setdiff(variable.names(lmSelect(y ~ ., table, penalty = "BIC", nbest = 1)), "(Intercept)"),
  BAS = function(table) {
    all <- bas.glm(y ~ ., binomial(), table, betaprior = bic.prior(nrow(table)), modelprior = uniform(),
                   method = "deterministic", n.models = 2^(ncol(table) - 1))
    all$namesx[all$which[[which.min(all$deviance + log(nrow(table)) * all$size)]] + 1][-1]
  },
  bas.lm = function(table) {
    all <- bas.lm(y ~ ., table, prior = "g-prior", alpha = nrow(table), modelprior = uniform(),
                  method = "deterministic", n.models = 2^(ncol(table) - 1))
    coef(all)$probne0[-1]
  },
  bas.glm = function(table) {
    # coef() evaluates the call again in another scope, so the family goes in as a value.
    all <- do.call(bas.glm, list(y ~ ., links[[family]], quote(table), betaprior = bic.prior(nrow(table)),
                                 modelprior = uniform(), method = "deterministic", n.models = 2^(ncol(table) - 1)))
    coef(all)$probne0[-1]
  },
  bms = function(table) {
    draws <- if (ncol(table) > 5) as.numeric(arguments[5]) else 1000
    chain <- bms(table[c("y", setdiff(names(table), "y"))], burn = draws / 20, iter = draws, g = "BRIC",
                 mprior = "uniform", mcmc = "bd", nmodel = 0, user.int = FALSE)
    coef(chain, order.by.pip = FALSE)[, "PIP"]
  },
  MuMIn = function(table) {
    formula <- reformulate(setdiff(names(table), "y"), "y")
    full <- if (family == "negative-binomial") MASS::glm.nb(formula, table) else glm(formula, links[[family]], table)
    best <- suppressMessages(dredge(full, rank = "AICc"))[1, ]
    intersect(names(table), names(best)[!is.na(unlist(best))])
  },
  glmnet = function(table) penalised(table, 1),
  ridge = function(table) penalised(table, 0),
  "elastic-net" = function(table) penalised(table, 0.5),
  "relaxed-lasso" = function(table) penalised(table, 1, TRUE))

invisible(jobs[[job]](head(table[c(names(table)[1:3], "y")], 5000)))  # warm up
cat("\n"); flush(stdout())
seconds <- system.time(answer <- jobs[[job]](table))[["elapsed"]]
times <- if (seconds < 0.02) 20 else 1  # The clock counts whole milliseconds.
if (seconds < 1) seconds <- min(replicate(3, system.time(for (i in 1:times) jobs[[job]](table))[["elapsed"]])) / times
cat(jsonlite::toJSON(list(seconds = seconds, answer = I(unname(answer))), auto_unbox = TRUE, digits = 6))
