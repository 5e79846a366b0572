"""What `train` and `tune` return: the figures, and the words and JSON that show them."""
