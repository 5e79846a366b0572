"""A series' own past, as one more column of its table.

_calendar  the regular step that rows lie on, and its seasons
_history   each series' values, step by step
_lags      what a history says of a later step
_column    `Past`, which holds those three, and its encoder
"""
