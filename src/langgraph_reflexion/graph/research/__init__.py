"""The parts of a research round: its plan, its evidence and its writers."""
