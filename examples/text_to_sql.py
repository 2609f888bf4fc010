"""A text-to-SQL agent meets raw errors and one late correction, and is then asked a similar question."""

import sqlite3

from langchain.agents import create_agent

from langgraph_reflexion import Memory, load_model
from langgraph_reflexion.middleware import ReflexionMiddleware

database = sqlite3.connect(":memory:", check_same_thread=False)
database.executescript("""
    CREATE TABLE orders (customer TEXT, dollars INTEGER, state TEXT);
    INSERT INTO orders VALUES ('Ada', 12, 'paid'), ('Ada', 8, 'paid'), ('Ada', 50, 'void'),
                              ('Bo', 45, 'paid'), ('Bo', 99, 'void');
    PRAGMA query_only = ON;
""")


def run_sql(query: str) -> str:
    """Run one SQLite query on the table orders(customer, dollars, state)."""
    try:
        result = str(database.execute(query).fetchall())
    except sqlite3.Error as error:
        result = f"Error: {error}"
    print(f"  {query} -> {result}")
    return result


def ask(agent, question):
    print(question)
    result = agent.invoke({"messages": [("user", question)]}, {"recursion_limit": 30})
    print(f"  {result['messages'][-1].text}")
    return result


llm, memory = load_model(), Memory(":memory:")
instructions = "Answer from the database, in one sentence."
agent = create_agent(
    llm, [run_sql], system_prompt=instructions, middleware=[ReflexionMiddleware(memory=memory, task_type="sql")]
)
first = ask(agent, "How many dollars has Ada spent?")

# An hour later, and from any process, someone who knows the data says what was wrong. Ada spent 20, and Bo 45.
memory.feedback(
    first["reflexion"]["run_id"],
    passed=False,
    comment="Only orders with state = 'paid' count as spending.",
    correction="SELECT SUM(dollars) FROM orders WHERE customer = 'Ada' AND state = 'paid'",
)

print("\nWithout the middleware:")
ask(create_agent(llm, [run_sql], system_prompt=instructions), "How many dollars has Bo spent?")
print("\nWith it:")
ask(agent, "How many dollars has Bo spent?")
