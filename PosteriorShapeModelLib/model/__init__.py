"""The models that users hold: thin, over the Gaussian and the fitting."""
