"""The structural model: trend, cycles, calendar and covariates, and the chance of a zero."""
