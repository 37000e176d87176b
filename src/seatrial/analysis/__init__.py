"""Pure functions from facts and settings to plans, findings and the verdict."""
