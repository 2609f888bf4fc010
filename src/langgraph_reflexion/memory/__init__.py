"""Storage: the memory's records and databases, its export, and checkpoints."""
