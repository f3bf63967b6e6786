"""The Gaussian shape model, its residual process, evidence and conditioning."""
