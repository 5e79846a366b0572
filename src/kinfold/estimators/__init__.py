"""The k-NN estimators: weights, ties and votes."""
