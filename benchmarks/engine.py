"""The embedded model's load time, memory and speed. Run it twice: the first run also downloads and converts."""

import resource
import time

from langgraph_reflexion import ChatEmbedded
from langgraph_reflexion.models.embedded import engine


def main() -> None:
    started = time.perf_counter()
    llm = ChatEmbedded().load()
    loaded = time.perf_counter() - started
    prompt = " ".join(f"The tide at harbour {n} rises twice a day." for n in range(42)) + " Describe the harbours."
    request = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 40, "temperature": 0}
    timings = list(engine.stream(llm.model, llm.num_ctx, request))[-1]["timings"]
    print(
        f"Loaded in {loaded:.1f} s; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB; "
        f"{timings['prompt_n']} prompt tokens at {timings['prompt_per_second']:.0f}/s; "
        f"output at {timings['predicted_per_second']:.1f}/s"
    )


if __name__ == "__main__":
    main()
