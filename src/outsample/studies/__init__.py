"""One recipe a file: each chooses a dataset, a scheme, candidates and a metric."""
