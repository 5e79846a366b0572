"""From scores to confidence limits and p-values."""
