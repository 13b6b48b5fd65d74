"""DeepWDC (Park, Shu and Kwon, NeurIPS 2020): classifying a cloud of features by its nearest Gaussian."""
