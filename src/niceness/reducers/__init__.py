"""Dimensionality reductions and quantisers as scikit-learn transformers, built from specs.

`specs` turns text such as `pca:50+int8` into a transformer, or a `Pipeline` of them, and `apply`
runs that or any other library's transformer for an audit. A quantiser returns the values that its
codes would decode to, so that distances can be measured on the output of every step.

`base` has what all share. `pca` is principal component analysis, `auto_pca` chooses its number of
components, `projections` has random projection and truncation, and `quantizers` has scalar and
binary quantisation; those mean the same as in a plan, by `codecs/transforms.py`. `kmeans` gives
distances to centroids, `autoencoder` a network's bottleneck, and `recoding` the round trip through
any codec.

Pickles hold these classes' attributes by name, so those names never change.
"""
