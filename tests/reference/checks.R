# Writes checks.json: cox.zph's test of each term on real tables. Run it from the repository's root:
#   Rscript tests/reference/checks.R
# Needs survival and jsonlite.
suppressMessages({ library(survival); library(jsonlite) })

tables <- list(veteran = read.csv("src/modelsel/data/tables/veteran.csv"), gbsg = read.csv("tests/reference/gbsg.csv"),
               heart = read.csv("tests/reference/heart.csv"))
by_zph <- function(table, formula) {
  tests <- cox.zph(coxph(as.formula(formula), tables[[table]], model = TRUE), global = FALSE)$table
  list(table = table, formula = formula, p = as.list(tests[, "p"]))
}
found <- list(
  ties = by_zph("veteran", "Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior"),
  strata = by_zph("veteran", "Surv(time, status) ~ karno + age + strata(celltype)"),
  heavy_ties = by_zph("gbsg", "Surv(ceiling(rfstime / 365), status) ~ size + nodes + pgr + hormon"),
  start_stop = by_zph("heart", "Surv(start, stop, event) ~ age + year + surgery + transplant")
)
write_json(found, "tests/reference/checks.json", auto_unbox = TRUE, digits = 8, pretty = TRUE)
