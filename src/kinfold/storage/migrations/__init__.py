"""The only code that knows older formats. Each module reads one of them."""
