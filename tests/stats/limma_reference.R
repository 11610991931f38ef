# Writes limma_reference.csv, the values that test_propeller.py expects, from simulated counts in limma_counts.csv.
# Run from this folder: Rscript limma_reference.R
library(limma)
set.seed(1)
n <- 12
sheet <- data.frame(two = gl(2, 6), three = gl(3, 4), donor = factor(rep(1:6, 2)), age = c(31, 45, 28, 52, 60, 39, 47, 33, 58, 41, 36, 64))

simulate <- function(spreads) {
  logs <- rnorm(length(spreads)) + outer(rnorm(length(spreads), 0, 0.4), as.integer(sheet$two)) + spreads * matrix(rnorm(length(spreads) * n), ncol = n)
  apply(exp(logs), 2, function(shares) rmultinom(1, 20000, shares))
}
studies <- list(
  two = simulate(c(0.2, 0.3)), few = simulate(c(0.1, 0.2, 0.3, 0.5, 0.9)), alike = simulate(rep(0.3, 10)),
  outlier = simulate(c(1.5, rep(0.3, 11))), varied = simulate(c(2.5, exp(rnorm(13, -1.5, 0.4))))
)
designs <- list(
  groups = list(~two, 2), paired = list(~ two + donor, 2), adjusted = list(~ two + age, 2), three = list(~three, 2:3),
  missing = list(~two, 2)
)
counts <- results <- NULL
for (study in names(studies)) {
  counts <- rbind(counts, data.frame(study, studies[[study]]))
  shares <- prop.table(studies[[study]] + 0.5, 2)
  for (design in names(designs)) {
    values <- log(shares / (1 - shares))
    if (design == "missing") values[2, c(1, 2, 9)] <- NA
    tested <- designs[[design]][[2]]
    fit <- eBayes(lmFit(values, model.matrix(designs[[design]][[1]], sheet)), robust = nrow(values) > 2)
    overall <- topTable(fit, tested, Inf, sort.by = "none")
    first <- topTable(fit, 2, Inf, sort.by = "none", confint = TRUE)
    figures <- cbind(effect = first$logFC, low = first$CI.L, p_value = overall$P.Value, fdr = overall$adj.P.Val)
    results <- rbind(results, data.frame(study, design, signif(figures, 7)))
  }
}
write.csv(counts, "limma_counts.csv", row.names = FALSE, quote = FALSE)
write.csv(results, "limma_reference.csv", row.names = FALSE, quote = FALSE)
