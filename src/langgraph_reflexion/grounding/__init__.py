"""From an answer back to its sources: markers, references and judges."""
