"""A user's type checker accepts right arguments and names wrong ones."""

import re
import subprocess
import sys
from pathlib import Path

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
    # In this process, mypy would raise the recursion limit for every later test.
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", pytestconfig.cache.mkdir("mypy"), "program.py"]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", report))) == wrong, report
