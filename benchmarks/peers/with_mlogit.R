# R mlogit with its default settings: linear and nested logits from a wide table.
# Usage: Rscript with_mlogit.R SPEC MODEL

suppressPackageStartupMessages(library(mlogit))

read_rows <- function(data) {
  rows <- read.csv(data$path, sep = if (endsWith(data$path, ".csv")) "," else "\t")
  if (is.null(data$keep)) rows else rows[column(data$keep, rows), ]
}

column <- function(expression, rows) {
  eval(str2lang(gsub(" or ", " | ", gsub(" and ", " & ", expression))), rows)
}

# One row for each case and available alternative.
lengthen <- function(spec, rows) {
  parts <- lapply(names(spec$alternatives), function(name) {
    entry <- spec$alternatives[[name]]
    part <- data.frame(
      case = seq_len(nrow(rows)),
      alternative = name,
      chosen = rows[[spec$data$choice]] == entry$code,
      lapply(spec$attributes, function(attribute) column(attribute[[name]], rows))
    )
    if (is.null(entry$available)) part else part[column(entry$available, rows) == 1, ]
  })
  dfidx::dfidx(do.call(rbind, parts), idx = c("case", "alternative"))
}

# mlogit wants every alternative in a nest, so a lone one gets its own with lambda fixed at 1.
nest_arguments <- function(spec, nests) {
  if (is.null(nests)) {
    return(list())
  }
  lone <- setdiff(names(spec$alternatives), unlist(nests))
  fixed <- if (length(lone)) setNames(rep(1, length(lone)), paste0("iv:", lone))
  list(nests = c(nests, setNames(as.list(lone), lone)), constPar = fixed)
}

arguments <- commandArgs(trailingOnly = TRUE)
spec <- jsonlite::read_json(arguments[1], simplifyVector = TRUE)
choices <- lengthen(spec, read_rows(spec$data))
settings <- c(
  list(reformulate(names(spec$attributes), "chosen"), quote(choices), reflevel = spec$base),
  nest_arguments(spec, spec$models[[arguments[2]]]$nests)
)

start <- Sys.time()
fit <- do.call("mlogit", settings)
errors <- sqrt(diag(vcov(fit)))
seconds <- as.numeric(Sys.time() - start, units = "secs")
cat(sprintf('{"seconds": %.6f, "log_likelihood": %.6f}\n', seconds, logLik(fit)))
