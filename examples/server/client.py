"""Send a question to the server and print its stages as they finish. The argument is the server's URL."""

import sys

from langgraph_sdk import get_sync_client

client = get_sync_client(url=sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:2024")
question = {"task": "How wide is the mirror of the Hubble Space Telescope?"}
state = {}
for part in client.runs.stream(None, "research", input=question, stream_mode=["custom", "values"]):
    if part.event == "error":
        sys.exit(f"The run failed: {part.data}")
    if part.event == "custom" and part.data["status"] == "end":
        print(f"{part.data['stage']}: {part.data['seconds']} s")
    if part.event == "values":
        state = part.data
print(state["current_attempt"], *state["references"], sep="\n")
