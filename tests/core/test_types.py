"""A user's type checker accepts right arguments and names wrong ones."""

import re
from pathlib import Path

from mypy import api

PROGRAM = """
from langchain_ollama import ChatOllama
from langgraph_reflexion import LocalSearch, Memory, MockLLM, ReflexionState, create_reflexion_graph, reflexion
from langgraph_reflexion import run_reflexion_task
from langgraph_reflexion.evaluators import ExactMatch, Grounded, all_of

async def check(answer: str, state: ReflexionState) -> bool: return True
def rank(query: str, texts: list[str]) -> list[float]: return []

llm = ChatOllama(model="m")
graph = create_reflexion_graph(llm.with_retry(), LocalSearch("."), evaluator=check, memory=Memory(), ranker=rank)
create_reflexion_graph(MockLLM([]), lambda query: [], evaluator=all_of(ExactMatch(1), Grounded(), str.isdigit))
title: str = run_reflexion_task(graph, "t")["sources"][0]["title"]
create_reflexion_graph("llama3", LocalSearch("."))  # wrong
create_reflexion_graph(llm, "docs/")  # wrong
create_reflexion_graph(llm, evaluator=str.upper)  # wrong
create_reflexion_graph(llm, evaluator=check, memory="lessons.db")  # wrong
create_reflexion_graph(llm, LocalSearch("."), ranker=len)  # wrong
reflexion(llm, task="t", verify="42")  # wrong
run_reflexion_task(graph, "t")["attempts"][0]["anwser"]  # wrong
"""


def test_mypy_catches_exactly_the_wrong_lines(pytestconfig):
    Path("program.py").write_text(PROGRAM)
    report = api.run(["--strict", "--cache-dir", str(pytestconfig.cache.mkdir("mypy")), "program.py"])[0]
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", report))) == wrong, report
