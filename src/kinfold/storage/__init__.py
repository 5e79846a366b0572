"""The formats of what Kinfold stores. Takes and gives only plain values and arrays."""
