# Writes reference.csv: simulated counts, with what R makes of them. Run from this folder: Rscript reference.R
library(limma)
set.seed(1)
group <- gl(2, 6)
donor <- factor(rep(1:6, 2))
simulate <- function(levels, spreads, events) t(mapply(function(level, spread) {
  rbinom(12, events, plogis(level + rnorm(1, 0, 0.5) * (group == 2) + rnorm(12, 0, spread)))
}, levels, spreads))
record <- function(study, counts, events, effect, low, p_value) {
  data.frame(study, events = paste(format(events, scientific = FALSE, trim = TRUE), collapse = " "),
             counts = apply(counts, 1, paste, collapse = " "), signif(cbind(effect, low, p_value), 6))
}

# With many events and groups of one size, the tests are limma's.
by_limma <- function(study, spreads, formula) {
  counts <- simulate(rnorm(length(spreads), -3), spreads, 1e8)
  table <- topTable(eBayes(lmFit(qlogis(counts / 1e8), model.matrix(formula)), robust = TRUE), 2, Inf, sort.by = "none", confint = TRUE)
  record(study, counts, rep(1e8, 12), table$logFC, table$CI.L, table$P.Value)
}

# With few, the binomial model with a normal logit, by maximum likelihood, and its likelihood ratio test.
by_likelihood <- function(study, events) {
  counts <- simulate(rep(-9.5, 12), 0.4, events)
  grid <- qnorm(ppoints(400))
  figures <- apply(counts, 1, function(own) {
    deviance <- function(p) -2 * sum(log(mapply(function(y, n, level) mean(dbinom(y, n, plogis(level + p[2] * grid))),
                                                own, events, p[1] + c(p, 0)[3] * (group == 2))))
    full <- optim(c(-9.5, 0.4, 0), deviance)
    c(full$par[3], pchisq(optim(c(-9.5, 0.4), deviance)$value - full$value, 1, lower.tail = FALSE))
  })
  record(study, counts, events, figures[1, ], NA, figures[2, ])
}

write.csv(rbind(
  by_limma("groups", c(1.5, exp(rnorm(13, -1.5, 0.4))), ~group),
  by_limma("paired few", c(0.1, 0.2, 0.3, 0.5, 0.9), ~ group + donor),
  by_limma("paired alike", rep(0.3, 10), ~ group + donor),
  by_limma("paired outlier", c(2.5, exp(rnorm(13, -1.5, 0.4))), ~ group + donor),
  by_likelihood("rare", rep(c(5e5, 3e4), each = 6))
), "reference.csv", row.names = FALSE, quote = FALSE)
