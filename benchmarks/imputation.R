# Times mice with its defaults on one table, and prints the seconds and the pooled coefficients of y ~ . as JSON.
# usage: Rscript imputation.R TABLE.csv IMPUTATIONS [ORDERED_COLUMN]
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
for (name in intersect(arguments[3], names(table))) table[[name]] <- ordered(table[[name]])
suppressMessages(library(mice))
options(contrasts = c("contr.treatment", "contr.treatment"))
invisible(mice(head(table, 200), m = 1, maxit = 1, printFlag = FALSE))  # warm up
cat("\n")
time <- system.time(frames <- complete(mice(table, m = as.integer(arguments[2]), printFlag = FALSE, seed = 1), "all"))
answer <- rowMeans(sapply(frames, function(frame) coef(lm(y ~ ., frame))))
cat(jsonlite::toJSON(list(seconds = time[["user.self"]] + time[["sys.self"]], answer = unname(answer)),
                     auto_unbox = TRUE, digits = 6))
