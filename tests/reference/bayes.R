# Writes bayes.json: WAIC and leave-one-out by R's loo, for log-likelihoods that the test builds by the same formula.
# usage: Rscript tests/reference/bayes.R > tests/reference/bayes.json
y <- c(qnorm(ppoints(19)), 4)
means <- mean(y) + qnorm(ppoints(1000)) / sqrt(20)
terms <- outer(means, y, function(mean, y) dnorm(y, mean, log = TRUE))
waic <- suppressWarnings(loo::waic(terms))$estimates
loo <- loo::loo(terms, r_eff = rep(1, 20))$estimates
cat(jsonlite::toJSON(list(waic = c(waic["waic", ], waic["p_waic", 1]), loo = c(loo["looic", ], loo["p_loo", 1])),
                     digits = 10), "\n", sep = "")
