"""Answer a question that takes two hops through a folder of notes."""

from pathlib import Path

from langgraph_reflexion import LocalSearch, create_reflexion_graph, load_model, run_reflexion_task

graph = create_reflexion_graph(load_model(), LocalSearch(Path(__file__).parent / "library"))
result = run_reflexion_task(graph, "Which town is nearest to where the James Webb Space Telescope lifted off?")
print(result["current_attempt"], *result["references"], sep="\n")
