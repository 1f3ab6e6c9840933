# Writes clusters.json: robust errors by sandwich, survival and survey, and survey's AIC.
# It also writes the three tables. Run it from the repository's root:
#   Rscript tests/reference/clusters.R
# Needs survey, sandwich, survival, MASS and jsonlite.
suppressMessages({ library(survey); library(sandwich); library(survival); library(MASS); library(jsonlite) })
data(api)
tables <- list(
  schools = apiclus2[c("dnum", "pw", "api00", "ell", "meals", "mobility", "stype", "sch.wide")],
  epilepsy = epil[c("subject", "y", "trt", "base", "age", "period")],
  lung = na.omit(lung[c("inst", "time", "status", "age", "sex", "ph.ecog")]))
for (name in names(tables)) write.csv(tables[[name]], sprintf("tests/reference/%s.csv", name), row.names = FALSE, quote = FALSE)
schools <- tables$schools; epilepsy <- tables$epilepsy
lung <- transform(tables$lung, w = 1 + seq_along(time) %% 5) # The tests add the same weights.
tight <- glm.control(epsilon = 1e-13, maxit = 100)

case <- function(table, formula, family, covariance, ...) {
  errors <- sqrt(diag(covariance))
  names(errors) <- sub("(Intercept)", "Intercept", names(errors), fixed = TRUE)
  list(table = table, formula = formula, options = list(family = family, ...), errors = as.list(errors))
}
clustered <- function(table, formula, kind, fitter, cluster, ...) {
  d <- get(table); fit <- do.call(fitter, list(as.formula(formula), data = d, ...))
  case(table, formula, kind, sandwich::vcovCL(fit, cluster = d[[cluster]]), cluster = cluster)
}
design_of <- function(table, weights, cluster)
  svydesign(if (is.null(cluster)) ~1 else reformulate(cluster), weights = reformulate(weights), data = get(table))
surveyed <- function(table, formula, kind, fitter, weights, cluster = NULL, ...) {
  fit <- do.call(fitter, list(as.formula(formula), design = design_of(table, weights, cluster), ...))
  case(table, formula, kind, vcov(fit), sampling_weights = weights, cluster = cluster)
}
score <- "api00 ~ ell + meals + mobility"; met <- "sch.wide ~ ell + meals"; seizures <- "y ~ base + age + period"
survival <- "Surv(time, status) ~ age + sex + ph.ecog"
cox <- coxph(as.formula(survival), lung, cluster = inst)
errors <- list(
  gaussian = clustered("schools", score, "gaussian", lm, "dnum"),
  logistic = clustered("schools", met, "binomial", glm, "dnum", family = binomial, control = tight),
  probit = clustered("schools", met, "probit", glm, "dnum", family = binomial("probit"), control = tight),
  gamma = clustered("schools", score, "gamma", glm, "dnum", family = Gamma("log"), control = tight),
  poisson = clustered("epilepsy", seizures, "poisson", glm, "subject", family = poisson, control = tight),
  negative_binomial = clustered("epilepsy", seizures, "negative-binomial", glm.nb, "subject", control = tight),
  ordinal = clustered("schools", "stype ~ I(api00 / 100) + I(meals / 100)", "ordinal", polr, "dnum", Hess = TRUE,
                      control = list(reltol = 1e-14)),
  cox = case("lung", survival, "cox", vcov(cox), cluster = "inst"),
  weighted_gaussian = surveyed("schools", score, "gaussian", svyglm, "pw"),
  survey_gaussian = surveyed("schools", score, "gaussian", svyglm, "pw", "dnum"),
  weighted_logistic = surveyed("schools", met, "binomial", function(...) svyglm(..., family = quasibinomial, control = tight), "pw"),
  survey_logistic = surveyed("schools", met, "binomial", function(...) svyglm(..., family = quasibinomial, control = tight), "pw", "dnum"),
  weighted_cox = surveyed("lung", survival, "cox", svycoxph, "w"),
  survey_cox = surveyed("lung", survival, "cox", svycoxph, "w", "inst"))

formulas <- c("sch.wide ~ ell", "sch.wide ~ ell + meals", "sch.wide ~ meals + stype + mobility")
design <- design_of("schools", "pw", "dnum")
aic <- sapply(formulas, function(formula)
  AIC(svyglm(as.formula(formula), design, family = quasibinomial, control = tight))[["AIC"]], simplify = FALSE)

versions <- sapply(c("survey", "sandwich", "survival"), function(name) format(packageVersion(name)), simplify = FALSE)
write_json(list(versions = versions, errors = errors, aic = aic),
           "tests/reference/clusters.json", auto_unbox = TRUE, digits = I(10), null = "null")
