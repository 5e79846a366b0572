"""From a file of any format, a frame or an array to a `RawTable`. Start at `_reading.py`."""
