# Writes mixed.json, and the tables that it takes from lme4, nlme and glmmTMB, for the models with random effects.
# usage: Rscript tests/reference/mixed.R      (needs lme4, lmerTest, glmmTMB, nlme, MuMIn, performance and jsonlite)
suppressMessages({library(lme4); library(glmmTMB); library(MuMIn)})
options(na.action = "na.fail")
folder <- "tests/reference"

keep <- function(table, name) write.csv(table, file.path(folder, paste0(name, ".csv")), row.names = FALSE, quote = FALSE)
keep(Dyestuff2, "dyestuff2")
keep(Penicillin, "penicillin")
keep(cake[c("replicate", "recipe", "temp", "angle")], "cake")
keep(transform(cbpp, period = paste0("p", period)), "cbpp")
keep(transform(grouseticks[c("INDEX", "TICKS", "BROOD", "HEIGHT", "YEAR", "LOCATION")],
               YEAR = paste0("y", YEAR), HEIGHT = (HEIGHT - 460) / 100), "grouseticks")
keep(VerbAgg[as.integer(VerbAgg$id) <= 40, c("id", "item", "Anger", "Gender", "btype", "situ", "r2")], "verbagg")
keep(nlme::Oats, "oats")
keep(nlme::Machines, "machines")
keep(transform(as.data.frame(nlme::BodyWeight), Diet = paste0("diet", Diet)), "bodyweight")
keep(nlme::RatPupWeight, "ratpups")
keep(transform(as.data.frame(nlme::Oxboys)[c("Subject", "age", "height")], age2 = round(age^2, 4)), "oxboys")

# Simulated counts of chicks' calls, with extra zeros, extra variance and an offset, on 600 visits to 27 nests.
set.seed(1)
nest <- sample(27, 600, replace = TRUE)
calls <- data.frame(nest = sprintf("n%02d", nest), food = sample(c("deprived", "fed"), 600, replace = TRUE),
                    parent = sample(c("female", "male"), 600, replace = TRUE), arrival = round(runif(600, -2.5, 5), 2),
                    brood = sample(2:7, 27, replace = TRUE)[nest])
rate <- with(calls, exp(0.8 - 0.4 * (food == "fed") - 0.08 * arrival + rnorm(27, 0, 0.3)[as.integer(factor(nest))]))
calls$count <- rnbinom(600, size = 2.3, mu = calls$brood * rate) * rbinom(600, 1, 0.75)
keep(calls, "calls")

# A table of this folder, or a bundled one. Levels are in alphabetical order, as in modelsel.
read <- function(name) {
  paths <- file.path(c(folder, "src/modelsel/data/tables"), paste0(name, ".csv"))
  read.csv(paths[file.exists(paths)], stringsAsFactors = TRUE)
}

plain <- function(names) sub("^cond\\((.*)\\)$", "\\1", names)

# modelsel's names for R's coefficients.
renamed <- function(names, table) {
  names <- sub("\\(Int(ercept)?\\)", "Intercept", plain(names))
  names <- sub("^zi[~(]([^)]*)\\)?$", "\\1 (zero part)", names)
  names <- sub("^disp~Intercept$", "log(theta)", names)
  for (factor in names(Filter(is.factor, table))) for (level in levels(table[[factor]])) {
    names <- gsub(paste0("(^|:)", factor, level, "($|:| )"), paste0("\\1", factor, "[T.", level, "]\\2"), names)
  }
  names
}

# The call of a maximum-likelihood fit. The tolerances are tight because the defaults leave errors of 1% in glmer's
# standard errors. The zero-inflated and negative binomial families need glmmTMB. So does the probit, where glmer's
# Laplace approximation takes the expected information for the observed.
fitting_call <- function(formula, family, weights, zero) {
  weights <- if (!is.null(weights)) as.name(weights)
  tmb <- function(family, zero) bquote(glmmTMB(.(formula), table, .(family), ziformula = .(reformulate(zero))))
  switch(family,
    gaussian = bquote(lmer(.(formula), table, REML = FALSE, weights = .(weights),
                           control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-9)))),
    binomial = , poisson = bquote(glmer(.(formula), table, .(family), control = glmerControl("bobyqa", tolPwrss = 1e-12))),
    probit = tmb(quote(binomial("probit")), "0"),
    "negative-binomial" = tmb(quote(nbinom2), "0"),
    "zero-inflated-poisson" = tmb(quote(poisson), zero),
    "zero-inflated-negative-binomial" = tmb(quote(nbinom2), zero))
}

fixed_effects <- function(fit) {
  if (inherits(fit, "glmmTMB")) {
    se <- sqrt(diag(vcov(fit, full = TRUE)))
    all <- data.frame(name = renamed(names(se), table), estimate = unname(fit$fit$par), se = unname(se))
    return(all[names(fit$fit$par) != "theta", ])
  }
  own <- coef(summary(if (isLMM(fit)) lmerTest::as_lmerModLmerTest(fit) else fit))
  result <- data.frame(name = renamed(rownames(own), table), estimate = own[, 1], se = own[, 2])
  if (isLMM(fit)) result$df <- own[, "df"]
  result
}

# lme4 calls the second block of (x || g) g.1.
covariances <- function(fit) {
  blocks <- if (inherits(fit, "glmmTMB")) VarCorr(fit)$cond else VarCorr(fit)
  variances <- correlations <- NULL
  for (block in names(blocks)) {
    group <- sub("\\.1$", "", block)
    effect <- renamed(rownames(blocks[[block]]), table)
    variances <- rbind(variances, data.frame(group, effect, variance = diag(blocks[[block]])))
    r <- attr(blocks[[block]], "correlation")
    pairs <- which(upper.tri(r), arr.ind = TRUE)
    if (nrow(pairs)) {
      correlations <- rbind(correlations, data.frame(group, effect = effect[pairs[, 1]], other = effect[pairs[, 2]], correlation = r[pairs]))
    }
  }
  c(list(variances = variances), if (!is.null(correlations)) list(correlations = correlations))
}

# The first three levels of each effect. Their errors hold the other parameters fixed, as lme4's do and glmmTMB's do not.
group_effects <- function(fit) {
  all <- as.data.frame(ranef(fit, condVar = TRUE))
  if (inherits(fit, "glmmTMB")) {
    all$condsd <- sqrt(diag(solve(as.matrix(fit$obj$env$spHess(fit$obj$env$last.par.best, random = TRUE)))))
  }
  some <- all[ave(all$condval, all$grpvar, all$term, FUN = seq_along) <= 3, ]
  data.frame(group = some$grpvar, level = as.character(some$grp), effect = renamed(as.character(some$term), table),
             estimate = some$condval, se = some$condsd)
}

# Three rows of the table, and the same rows in a new level of a grouping column that is no covariate.
predictions <- function(fit, formula) {
  groups <- unlist(lapply(reformulas::findbars(formula), function(bar) all.vars(bar[[3]])))
  column <- setdiff(groups, all.vars(reformulas::nobars(formula)))[1]
  known <- new <- table[round(seq(1, nrow(table), length.out = 3)), ]
  new[[column]] <- if (is.factor(new[[column]])) "new" else 9999L
  rows <- rbind(known, new)
  list(rows = rows, estimate = unname(predict(fit, rows, type = "response", allow.new.levels = TRUE)))
}

# MuMIn gives a row for each approximation of the variance within groups.
r2 <- function(fit) {
  mumin <- r.squaredGLMM(fit, envir = globalenv())
  other <- performance::r2_nakagawa(fit, tolerance = 0)
  data.frame(source = c(trimws(paste("MuMIn", rownames(mumin))), "performance"),
             marginal = unname(c(mumin[, 1], other$R2_marginal)), conditional = unname(c(mumin[, 2], other$R2_conditional)))
}

# Vaida and Blanchard's conditional AIC: df is the trace of the hat matrix, and one for the residual variance.
conditional <- function(fit) {
  loglik <- sum(dnorm(getME(fit, "y"), fitted(fit), sigma(fit) / sqrt(weights(fit)), log = TRUE))
  df <- sum(hatvalues(fit)) + 1
  list(loglik = loglik, df = df, caic = 2 * df - 2 * loglik)
}

# The five best models by AICc, and the full average over all models.
ranking <- function(fit, terms) {
  all <- suppressMessages(dredge(fit, rank = "AICc", fixed = grep("^zi\\(|offset\\(", getAllTerms(fit), value = TRUE)))
  sorted <- function(names) vapply(strsplit(plain(names), ":"), function(parts) paste(sort(parts), collapse = ":"), "")
  inside <- !is.na(as.data.frame(all)[match(sorted(terms), sorted(names(all)))])
  average <- coefTable(model.avg(all), full = TRUE, adjust.se = FALSE)
  list(models = nrow(all),
       top = lapply(1:5, function(i) list(terms = I(terms[inside[i, ]]), loglik = all$logLik[i], k = all$df[i],
                                          score = all$AICc[i], weight = c(all$weight)[i])),
       inclusion = as.list(setNames(colSums(inside * c(all$weight)), terms)),
       coefficients = data.frame(name = renamed(rownames(average), table), estimate = average[, 1], se = average[, 2]))
}

# MuMIn and performance refit by evaluating a fit's call, so its table is global.
case <- function(name, text, family = "gaussian", weights = NULL, zero = NULL) {
  message(text)
  assign("table", read(name), globalenv())
  formula <- as.formula(text, globalenv())
  ml <- eval(fitting_call(formula, family, weights, zero), globalenv())
  fit <- if (family == "gaussian") update(ml, REML = TRUE) else ml
  result <- c(list(table = name, formula = text, options = c(list(family = family), weights = weights, zero = zero),
                   loglik = c(logLik(ml)), k = attr(logLik(ml), "df"), n = nobs(ml), coefficients = fixed_effects(fit)),
              covariances(fit), list(group_effects = group_effects(fit), predictions = predictions(fit, formula), r2 = r2(fit)))
  if (family == "gaussian") {
    result$residual_variance <- sigma(fit)^2
    result$conditional <- list(ml = conditional(ml), reml = conditional(fit))
  }
  terms <- labels(terms(reformulas::nobars(formula)))
  if (length(terms) >= 3) result$aicc <- ranking(ml, terms)
  result
}

salamanders <- "count ~ spp + mined + cover + Wtemp + (1 | site)"
contraception <- "use ~ age + livch + urban + (1 | district)"
cases <- list(
  intercept = case("ratpups", "weight ~ Treatment * sex + Lsize + (1 | Litter)"),
  zero_variance = case("dyestuff2", "Yield ~ 1 + (1 | Batch)"),
  correlated_slope = case("sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  uncorrelated_slope = case("sleepstudy", "Reaction ~ Days + (Days || Subject)"),
  slope_and_group_treatment = case("bodyweight", "weight ~ Time * Diet + (Time | Rat)"),
  three_effects = case("oxboys", "height ~ age + age2 + (age + age2 | Subject)"),
  factor_slope = case("machines", "score ~ Machine + (Machine | Worker)"),
  nested = case("oats", "yield ~ nitro * Variety + (1 | Block/Variety)"),
  interaction_of_groups = case("cake", "angle ~ recipe * temp + (1 | recipe:replicate)"),
  crossed = case("penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
  partly_crossed = case("scotssec", "attain ~ verbal + sex + social + (1 | primary) + (1 | second)"),
  weights = case("melanoma", "log((deaths + 1) / expected) ~ uvb + (1 | nation/region)", weights = "expected"),
  offset = case("melanoma", "log(deaths + 1) ~ uvb + offset(log(expected)) + (1 | region)"),
  binomial_counts = case("cbpp", "cbind(incidence, size - incidence) ~ period + (1 | herd)", "binomial"),
  binary = case("contraception", contraception, "binomial"),
  binary_slope = case("contraception", "use ~ age + urban + (urban | district)", "binomial"),
  binary_crossed = case("verbagg", "r2 ~ Anger + btype + situ + (1 | id) + (1 | item)", "binomial"),
  probit = case("contraception", contraception, "probit"),
  poisson = case("salamanders", salamanders, "poisson"),
  poisson_offset = case("melanoma", "deaths ~ uvb + offset(log(expected)) + (1 | nation/region)", "poisson"),
  poisson_slope = case("melanoma", "deaths ~ uvb + offset(log(expected)) + (uvb | nation)", "poisson"),
  poisson_row_effect = case("grouseticks", "TICKS ~ YEAR + HEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)", "poisson"),
  negative_binomial = case("salamanders", salamanders, "negative-binomial"),
  zero_inflated_poisson = case("salamanders", salamanders, "zero-inflated-poisson", zero = "mined"),
  zero_inflated_negative_binomial = case(
    "calls", "count ~ food + parent + arrival + offset(log(brood)) + (1 | nest)",
    "zero-inflated-negative-binomial", zero = "1"))
jsonlite::write_json(cases, file.path(folder, "mixed.json"), dataframe = "columns", rownames = FALSE, auto_unbox = TRUE,
                     digits = I(9), na = "null", pretty = TRUE)
