"""Our models by the names that study files use. Each is imported only when asked for."""

from importlib import import_module
from typing import Any

from outsample.core.errors import unknown
from outsample.core.metrics import Metric

# The module and class, and the parameters that differ from the class's own defaults.
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "ols": ("linear.Linear", {}),
    "ridge": ("linear.Linear", {"alpha": 1.0}),
    "logistic": ("logistic.Logistic", {}),
    "lightgbm": ("boosting.LightGBM", {}),
    "xgboost": ("xgb.XGBoost", {}),
    "esn": ("esn.EchoStateNetwork", {"mode": "series"}),
    "har": ("har.Har", {}),
    "stack": ("stack.Stack", {}),
    "average": ("baselines.Average", {}),
}


def named_model(kind: str, metric: Metric) -> tuple[type, dict[str, Any]]:
    """The class of that name, and its defaults for a study scored by `metric`."""
    if kind.lower() not in KINDS:
        raise unknown("model kind", kind, KINDS)
    home, defaults = KINDS[kind.lower()]
    module, _, name = home.partition(".")
    if name in ("LightGBM", "XGBoost"):
        objective = "binary" if metric.domain == "probability" else "l1" if metric.quantile == 0.5 else "regression"
        defaults = defaults | {"objective": objective}
    elif name == "Har":
        defaults = defaults | {"metric": metric.name}
    return getattr(import_module(f"outsample.models.{module}"), name), defaults
