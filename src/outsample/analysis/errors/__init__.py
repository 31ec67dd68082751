"""The parts of the error analysis. docs/error-analysis.md gives each method and its chance reference."""
