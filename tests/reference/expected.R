# Writes expected.json, the values that the tests compare with. Run it from the repository's root:
#   Rscript tests/reference/expected.R
# Needs MASS, MuMIn, leaps, glmnet and jsonlite.
suppressMessages({ library(MASS); library(MuMIn); library(leaps); library(glmnet); library(jsonlite) })
options(na.action = "na.fail")
invisible(Sys.setlocale("LC_COLLATE", "C"))  # Sort levels as Python does.

load_table <- function(name) {
  paths <- file.path(c("src/modelsel/data/tables", "tests/reference"), paste0(name, ".csv"))
  table <- read.csv(paths[file.exists(paths)], stringsAsFactors = TRUE)
  if (name == "birthwt") table$race <- factor(table$race, c("white", "black", "other"))
  table
}
BICc <- function(fit) {
  k <- attr(logLik(fit), "df"); n <- nobs(fit)
  -2 * c(logLik(fit)) + k * log(n) * n / (n - k - 1)
}

ranked <- function(name, formula, family, method, keep = character()) {
  table <- load_table(name)
  full <- do.call(glm, list(as.formula(formula), family, table, control = glm.control(1e-13, 100)))
  rank <- list(aic = AIC, aicc = AICc, bic = BIC, bicc = BICc)[[method]]
  models <- suppressMessages(dredge(full, rank = rank, fixed = if (length(keep)) keep))
  fits <- get.models(models, 1:8)
  list(table = name, formula = formula, method = method, keep = I(keep),
       terms = unname(lapply(fits, function(fit) I(attr(terms(fit), "term.labels")))),
       k = models$df[1:8], loglik = models$logLik[1:8], score = unname(sapply(fits, rank)),
       weight = c(models$weight)[1:8], estimate = unname(sort(coef(fits[[1]]))),
       se = unname(sort(sqrt(diag(vcov(fits[[1]]))))), fitted = unname(fitted(fits[[1]])[1:5]))
}

by_leaps <- function(name, response) {
  table <- load_table(name); table <- table[sapply(table, is.numeric)]
  best <- summary(regsubsets(reformulate(".", response), table, nvmax = 20))
  size <- which.min(best$bic)
  list(table = name, response = response, terms = names(which(best$which[size, -1])), rss = best$rss[size])
}

by_glmnet <- function(name, response, columns, family, adaptive = FALSE, keep = character()) {
  table <- load_table(name); x <- as.matrix(table[columns]); y <- table[[response]]
  set.seed(1); folds <- sample(rep_len(1:10, nrow(x)))
  factors <- if (adaptive) 1 / abs(coef(glm(y ~ x, family = family))[-1] * apply(x, 2, sd)) else rep(1, ncol(x))
  factors[columns %in% keep] <- 0
  cv <- suppressWarnings(cv.glmnet(x, y, family = family, foldid = folds, penalty.factor = factors, thresh = 1e-13, maxit = 1e8))
  at <- function(rule) { b <- coef(cv, s = rule)[, 1]; as.list(b[b != 0][-1]) }
  list(table = name, formula = paste(response, "~", paste(columns, collapse = " + ")), keep = I(keep), folds = folds,
       adaptive = adaptive, penalty = cv$lambda, loss = cv$cvm, loss_se = cv$cvsd,
       least = at("lambda.min"), one_se = at("lambda.1se"))
}

by_tests <- function(name, formula, family) {
  table <- load_table(name); full <- glm(as.formula(formula), family, table)
  p <- coef(summary(full))[-1, 4]
  test <- if (family == "gaussian") "F" else "LRT"
  last <- function(frame) setNames(frame[[ncol(frame)]], rownames(frame))[-1]
  fit <- glm(update(formula(full), . ~ 1), family, table)
  repeat {
    leave <- last(drop1(fit, test = test)); enter <- last(add1(fit, formula(full), test = test))
    move <- if (any(leave > 0.05)) paste("-", names(which.max(leave))) else if (any(enter < 0.05)) paste("+", names(which.min(enter)))
    if (is.null(move)) break
    fit <- glm(update(formula(fit), paste(". ~ .", move)), family, table)
  }
  list(table = name, formula = formula, wald = I(names(which(p < 0.05))), stepwise = I(attr(terms(fit), "term.labels")))
}

by_step <- function(name, formula, family, direction) {
  table <- load_table(name); full <- do.call(glm, list(as.formula(formula), family, table))
  start <- if (direction == "backward") full else update(full, . ~ 1)
  fit <- step(start, list(lower = ~1, upper = formula(full)), direction = direction, trace = 0)
  list(table = name, formula = formula, search = direction, terms = I(attr(terms(fit), "term.labels")), score = AIC(fit))
}

by_family <- function(name, formula, family, link, method = "aic", weights = NULL) {
  table <- load_table(name); control <- glm.control(1e-14, 200)
  arguments <- c(list(as.formula(formula), data = table, control = control), if (!is.null(weights)) list(weights = as.name(weights)))
  full <- if (family == "negative-binomial") do.call("glm.nb", arguments) else
    do.call("glm", c(arguments, list(family = get(sub("gamma", "Gamma", family))(link))))
  chat <- sum(residuals(full, "pearson")^2) / df.residual(full)
  rank <- list(aic = AIC, aicc = AICc, qaic = function(fit) QAIC(fit, chat = chat), qaicc = function(fit) QAICc(fit, chat = chat))[[method]]
  offsets <- grep("^offset", getAllTerms(full), value = TRUE)
  fits <- get.models(suppressMessages(dredge(full, rank = rank, fixed = if (length(offsets)) offsets)), 1:4)
  spread <- if (startsWith(method, "q")) chat else 1
  wald <- joint_wald(full)
  list(table = name, formula = formula, family = family, link = link, method = method, weights = I(c(character(), weights)),
       terms = unname(lapply(fits, function(fit) I(attr(terms(fit), "term.labels")))),
       k = unname(sapply(fits, function(fit) attr(logLik(fit), "df"))), loglik = unname(sapply(fits, logLik)),
       score = unname(sapply(fits, rank)), estimate = unname(sort(coef(fits[[1]]))),
       se = unname(sort(sqrt(spread * diag(vcov(fits[[1]]))))), fitted = unname(fitted(fits[[1]])[1:5]),
       theta = I(c(numeric(), fits[[1]]$theta)), wald = wald)
}

# Each term's joint Wald statistic in a fit.
joint_wald <- function(fit) {
  owner <- attr(model.matrix(fit), "assign"); b <- coef(fit); v <- vcov(fit)
  sapply(seq_len(max(owner)), function(t) c(b[owner == t] %*% solve(v[owner == t, owner == t], b[owner == t])))
}

by_holding_out <- function(name, formula, family) {
  table <- load_table(name); fit <- glm(as.formula(formula), family, table); y <- fit$y
  loss <- function(folds) mean(unlist(lapply(unique(folds), function(f) {
    mean <- predict(glm(as.formula(formula), family, table[folds != f, ], control = glm.control(1e-12)), table[folds == f, ], type = "response")
    fit$family$dev.resids(y[folds == f], mean, 1)
  })))
  list(table = name, formula = formula, family = family, loo = loss(seq_along(y)), cv = loss(seq_along(y) %% 5))
}

averaged <- function(name, formula, family, link, method) {
  table <- load_table(name)
  full <- do.call(glm, list(as.formula(formula), get(sub("gamma", "Gamma", family))(link), table, control = glm.control(1e-13, 100)))
  mix <- model.avg(suppressMessages(dredge(full, rank = list(aicc = AICc, bic = BIC)[[method]])), fit = TRUE)
  whole <- coefTable(mix, full = TRUE, adjust.se = FALSE); order <- order(whole[, 1])
  part <- coefTable(mix, full = FALSE, adjust.se = FALSE)
  predicted <- predict(mix, table[1:4, ], se.fit = TRUE, type = "response")
  list(table = name, formula = formula, family = family, link = link, by = method, inclusion = as.list(c(sw(mix))),
       estimate = unname(whole[order, 1]), se = unname(whole[order, 2]), conditional_estimate = unname(part[order, 1]),
       conditional_se = unname(part[order, 2]), predicted = unname(predicted$fit), predicted_se = unname(predicted$se.fit))
}

crime <- setdiff(names(load_table("uscrime")), "y")
pima <- setdiff(names(load_table("pima")), "type")
birth <- c("age", "lwt", "smoke", "ptl", "ht", "ui", "ftv")
cars <- c("cyl", "disp", "hp", "drat", "wt", "qsec", "vs", "am", "gear", "carb")
each <- function(values, f) unname(lapply(values, f))
expected <- list(
  ranked = c(
    each(c("aic", "aicc", "bic", "bicc"), function(m) ranked("birthwt", "low ~ .", "binomial", m)),
    each(c("aic", "aicc", "bic", "bicc"), function(m) ranked("cement", "y ~ .", "gaussian", m)),
    list(ranked("pima", "type ~ .", "binomial", "bic"),
         ranked("birthwt", "low ~ age * smoke + race * lwt + ht", "binomial", "aicc", "smoke"),
         ranked("mtcars", "mpg ~ wt * hp + factor(cyl) + log(disp) + qsec * am", "gaussian", "aicc"))),
  families = list(
    by_family("quine", "Days ~ .", "poisson", "log"),
    by_family("quine", "Days ~ .", "poisson", "log", "qaic"),
    by_family("quine", "Days ~ Eth * Age + Sex + Lrn", "poisson", "log", "qaicc"),
    by_family("insurance", "Claims ~ District + Group + Age + offset(log(Holders))", "poisson", "log", "aicc"),
    by_family("quine", "Days ~ .", "negative-binomial", "log", "aicc"),
    by_family("quine", "Days ~ Eth * Age + Sex * Lrn", "negative-binomial", "log"),
    by_family("mtcars", "mpg ~ wt + hp + qsec + am + factor(cyl)", "gamma", "log", "aicc"),
    by_family("mtcars", "mpg ~ wt + hp + qsec + am", "gamma", "log", "aic", "carb"),
    by_family("uscrime", "y ~ M + Ed + Po1 + U2 + Ineq + Prob", "gaussian", "identity", "aicc", "Pop"),
    by_family("esoph", "cbind(ncases, ncontrols) ~ .", "binomial", "logit"),
    by_family("esoph", "cbind(ncases, ncontrols) ~ .", "binomial", "cloglog"),
    by_family("birthwt", "low ~ .", "binomial", "probit"),
    by_family("birthwt", "low ~ .", "binomial", "cloglog", "aicc")),
  held_out = list(by_holding_out("mtcars", "mpg ~ wt + factor(cyl)", "gaussian"),
                  by_holding_out("birthwt", "low ~ lwt + race + ht", "binomial"),
                  by_holding_out("pima", "type ~ glu + bmi", "binomial"),
                  by_holding_out("quine", "Days ~ Eth + Age", "poisson")),
  averaged = list(averaged("cement", "y ~ .", "gaussian", "identity", "aicc"),
                  averaged("mtcars", "mpg ~ wt * hp + factor(cyl) + qsec + am + drat", "gaussian", "identity", "aicc"),
                  averaged("birthwt", "low ~ .", "binomial", "logit", "bic"),
                  averaged("birthwt", "low ~ age * smoke + lwt + ht", "binomial", "probit", "aicc"),
                  averaged("quine", "Days ~ .", "poisson", "log", "aicc"),
                  averaged("mtcars", "mpg ~ wt + hp + qsec + am", "gamma", "log", "aicc")),
  leaps = list(by_leaps("uscrime", "y"), by_leaps("mtcars", "mpg")),
  glmnet = c(
    each(c(FALSE, TRUE), function(a) by_glmnet("uscrime", "y", crime, "gaussian", a)),
    each(c(FALSE, TRUE), function(a) by_glmnet("pima", "type", pima, "binomial", a)),
    each(c(FALSE, TRUE), function(a) by_glmnet("birthwt", "low", birth, "binomial", a)),
    list(by_glmnet("mtcars", "mpg", cars, "gaussian"),
         by_glmnet("cement", "y", paste0("x", 1:4), "gaussian"),
         by_glmnet("pima", "glu", setdiff(pima, "glu"), "gaussian"),
         by_glmnet("birthwt", "low", birth, "binomial", keep = "age"))),
  tests = list(by_tests("uscrime", "y ~ .", "gaussian"), by_tests("pima", "type ~ .", "binomial"),
               by_tests("cement", "y ~ .", "gaussian")),
  step = c(
    each(c("forward", "backward", "both"), function(d) by_step("uscrime", "y ~ .", "gaussian", d)),
    each(c("forward", "backward", "both"), function(d) by_step("birthwt", "low ~ (age + lwt + race + smoke + ui)^2", "binomial", d))))
writeLines(toJSON(expected, auto_unbox = TRUE, digits = I(11)), "tests/reference/expected.json")
