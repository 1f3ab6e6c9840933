# Times bridgesampling on draws of a logistic model with N(0, 10²) priors, and prints JSON. bayes.py calls this.
# usage: Rscript bridge.R TABLE.csv DRAWS.csv
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1]); draws <- as.matrix(read.csv(arguments[2]))
signed <- model.matrix(y ~ ., table) * (1 - 2 * table$y)
bound <- setNames(rep(Inf, ncol(draws)), colnames(draws))
log_posterior <- function(beta, data) -sum(log1p(exp(signed %*% beta))) + sum(dnorm(beta, 0, 10, log = TRUE))
job <- function() bridgesampling::bridge_sampler(draws, log_posterior = log_posterior, data = NULL,
                                                 lb = -bound, ub = bound, silent = TRUE)$logml
set.seed(1)
answer <- job()  # warm up
seconds <- min(replicate(3, system.time(job())[["elapsed"]]))
cat(jsonlite::toJSON(list(seconds = seconds, answer = answer), auto_unbox = TRUE, digits = 6))
