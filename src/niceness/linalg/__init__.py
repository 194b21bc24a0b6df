"""PCA, k-means, quantiser grids and unit rows, which reducers and codecs share."""
