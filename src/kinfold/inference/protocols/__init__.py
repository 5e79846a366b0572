"""The ways to judge a model. Each runs it, and makes a result."""
