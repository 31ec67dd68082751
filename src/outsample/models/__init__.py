"""Estimators that follow the scikit-learn conventions."""
