"""Specs such as `pca:50+int8`, as scikit-learn transformers."""
