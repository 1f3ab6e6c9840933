# Writes expected.json, the values that the tests compare with. Run it from the repository's root:
#   Rscript tests/reference/expected.R
# Needs MuMIn, leaps, glmnet and jsonlite.
suppressMessages({ library(MuMIn); library(leaps); library(glmnet); library(jsonlite) })
options(na.action = "na.fail")

load_table <- function(name) {
  table <- read.csv(file.path("src/modelsel/data/tables", paste0(name, ".csv")), stringsAsFactors = TRUE)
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
