"""From any search tool to numbered sources, and from those to a prompt."""
