"""The Gaussian contour model: estimation, conditioning, imputation and training."""
