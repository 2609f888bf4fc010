"""A text-to-SQL agent meets raw errors and one late correction, and is then asked a similar question."""

import sqlite3

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware

from langgraph_reflexion import Memory, load_model
from langgraph_reflexion.middleware import ReflexionMiddleware

database = sqlite3.connect(":memory:", check_same_thread=False)
database.executescript("""
    CREATE TABLE shop_orders (customer TEXT, dollars INTEGER, state TEXT);
    INSERT INTO shop_orders VALUES ('Ada', 12, 'paid'), ('Ada', 8, 'paid'), ('Ada', 50, 'void'),
                                   ('Bo', 45, 'paid'), ('Bo', 99, 'void');
    PRAGMA query_only = ON;
""")


def run_sql(query: str) -> str:
    """Run one SQLite query on the orders, which have a customer, dollars and a state."""
    try:
        result = str(database.execute(query).fetchall())
    except sqlite3.Error as error:
        result = f"Error: {error}"
    print(f"  {query} -> {result}")
    return result


def build(*middleware):
    limit = ModelCallLimitMiddleware(run_limit=2)  # Or a small model repeats a failing query without end.
    instructions = "Answer from the database, in one sentence."
    return create_agent(llm, [run_sql], system_prompt=instructions, middleware=[limit, *middleware])


def ask(agent, question):
    print(question)
    result = agent.invoke({"messages": [("user", question)]})
    print(f"  {result['messages'][-1].text}")
    return result


llm, memory = load_model(), Memory(":memory:")
agent = build(ReflexionMiddleware(memory=memory, task_type="sql"))
first = ask(agent, "How many dollars has Ada spent?")

# An hour later, and from any process, someone who knows the data says what was wrong. Ada spent 20, and Bo 45.
memory.feedback(
    first["reflexion"]["run_id"],
    passed=False,
    comment="Only orders with state = 'paid' count as spending.",
    correction="SELECT SUM(dollars) FROM shop_orders WHERE customer = 'Ada' AND state = 'paid'",
)

print("\nWithout the middleware:")
ask(build(), "How many dollars has Bo spent?")
print("\nWith it:")
ask(agent, "How many dollars has Bo spent?")
