"""What the protocols return: results, their warnings and their write-up."""
