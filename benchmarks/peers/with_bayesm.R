# bayesm's hierarchical Bayes with its default prior, on the cameras' first 12 tasks.
# It scores the other tasks on the posterior draws of the second half of the chain.
# Usage: Rscript with_bayesm.R DATA

suppressPackageStartupMessages(library(bayesm))

rows <- read.csv(commandArgs(trailingOnly = TRUE)[1])
rows <- rows[order(rows$id, rows$task, rows$alt), ]
attributes <- setdiff(names(rows), c("id", "task", "alt", "choice"))
alternatives <- max(rows$alt)

by_person <- function(part) {
  lapply(unname(split(part, part$id)), function(own) {
    list(y = own$alt[own$choice == 1], X = as.matrix(own[attributes]))
  })
}
training <- by_person(rows[rows$task <= 12, ])
test <- by_person(rows[rows$task > 12, ])

set.seed(1)
timing <- system.time(capture.output(
  fit <- rhierMnlRwMixture(
    Data = list(p = alternatives, lgtdata = training),
    Prior = list(ncomp = 1),
    Mcmc = list(R = 20000, keep = 10, nprint = 0)
  )
))

# A matrix of the alternatives by the tasks.
probabilities <- function(person) {
  odds <- exp(test[[person]]$X %*% fit$betadraw[person, , 1001:2000])
  task <- rep(seq_along(test[[person]]$y), each = alternatives)
  matrix(rowMeans(odds / rowsum(odds, task)[task, ]), alternatives)
}
p <- do.call(cbind, lapply(seq_along(test), probabilities))
chosen <- unlist(lapply(test, function(own) own$y))
cat(sprintf(
  '{"seconds": %.3f, "log_loss": %.5f, "hit_ratio": %.5f}\n',
  timing[["user.self"]] + timing[["sys.self"]],
  -mean(log(p[cbind(chosen, seq_along(chosen))])),
  mean(apply(p, 2, which.max) == chosen)
))
