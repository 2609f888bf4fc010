"""The loop as a LangGraph graph: its state, wiring, nodes and runners."""
