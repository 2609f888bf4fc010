"""From any search tool to numbered sources, and from an answer's citations back to them."""
