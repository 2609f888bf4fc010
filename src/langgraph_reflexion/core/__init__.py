"""Records, protocols, options, errors, limits and the stop rule. Nothing here knows LangGraph."""
