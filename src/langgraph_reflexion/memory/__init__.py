"""Long-term memory: few lessons, each backed by outcomes."""
