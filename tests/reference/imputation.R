# Writes imputation.csv, five completions by mice of a simulated table in its long format, and imputation.json, what
# mice's pool and D3 make of them. Run it from the repository's root:
#   Rscript tests/reference/imputation.R
# Needs mice, survival and jsonlite.
suppressMessages({ library(mice); library(survival); library(jsonlite) })
set.seed(1)
n <- 80
d <- data.frame(a = round(rnorm(n), 2), b = round(rnorm(n), 2), c = round(rexp(n) + 0.1, 2),
                g = factor(sample(c("u", "v", "w"), n, TRUE)))
eta <- 0.8 * d$a + 0.4 * d$b + 0.5 * (d$g == "v")
d <- cbind(d, y = round(eta + rnorm(n), 2), yes = rbinom(n, 1, plogis(eta)), count = rpois(n, exp(eta / 2)),
           time = round(rexp(n, exp(eta)), 3) + 0.001, status = rbinom(n, 1, 0.8))
for (name in c("b", "c", "g", "y")) d[runif(n) < 0.25, name] <- NA
imputed <- mice(d, m = 5, printFlag = FALSE)
write.csv(complete(imputed, "long", include = TRUE), "tests/reference/imputation.csv", row.names = FALSE, quote = FALSE)

fits <- function(formula, family) as.mira(lapply(complete(imputed, "all"), function(frame) {
  model <- as.formula(formula)
  switch(family, gaussian = do.call(lm, list(model, frame)), cox = do.call(coxph, list(model, frame)),
         do.call(glm, list(model, family, frame, control = list(epsilon = 1e-12))))
}))
pooled <- function(formula, family) {
  result <- pool(fits(formula, family)); limits <- summary(result, conf.int = TRUE)
  list(formula = formula, family = family, estimate = limits$estimate, se = limits$std.error, fmi = result$pooled$fmi,
       lower = limits[["2.5 %"]], upper = limits[["97.5 %"]])
}
ratio <- function(larger, smaller, family) {
  result <- D3(fits(larger, family), fits(smaller, family))$result
  list(larger = larger, smaller = smaller, family = family, statistic = result[1], k = result[2], r = result[5])
}
write_json(list(
  versions = list(mice = format(packageVersion("mice"))),
  pooled = list(pooled("y ~ a * b + log(c) + g", "gaussian"), pooled("yes ~ a + b + g", "binomial"),
                pooled("count ~ a + b + c", "poisson"), pooled("Surv(time, status) ~ a + b + g", "cox")),
  ratios = list(ratio("y ~ a + b", "y ~ a", "gaussian"), ratio("y ~ a + b + c + g", "y ~ a + b", "gaussian"),
                ratio("yes ~ a + b", "yes ~ a", "binomial"), ratio("yes ~ a + b + g", "yes ~ a", "binomial"),
                ratio("count ~ a + g", "count ~ a", "poisson"))
), "tests/reference/imputation.json", auto_unbox = TRUE, digits = I(10))
