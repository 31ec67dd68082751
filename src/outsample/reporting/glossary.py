"""What the scores mean, for a reader who knows markets but little statistics."""

_METRICS = {
    "rmse": "is the typical size of an error, with large errors counting extra",
    "mse": "is the average squared error",
    "r2": "is the average squared error",
    "mae": "is the average size of an error",
    "wmae": "is the average size of an error times its row's weight",
    "rmspe": "is the typical error as a share of the actual, so 0.2 means 20%",
    "qlike": "measures errors in proportion, and punishes too low a forecast more than one too high",
    "logloss": "scores probabilities, and punishes a confident miss hardest; always saying 50% scores 0.693",
    "brier": "is the average squared error of a probability; always saying 50% scores 0.25",
    "pinball": "is the average size of an error, weighted so that the true quantile scores best",
}
SIDE_METRICS = {
    "AUC": "AUC is how well a model sorts the cases: 0.5 is a coin toss and 1 is perfect.",
    "Rank IC": "Rank IC is how well it ranks the symbols at each time: 0 is a guess and 1 is perfect.",
}


def metric_in_words(name: str, label: str) -> str:
    meaning = _METRICS.get(name.partition(":")[0])
    return f"{label[0].upper()}{label[1:]} {meaning}. Lower is better." if meaning else f"Lower {label} is better."
