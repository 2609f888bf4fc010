"""Fail, draw a lesson, pass: with a scripted model, so it runs anywhere."""

from langgraph_reflexion import InMemoryKV, MockLLM, Tracer, VerificationResult, reflexion


def is_bare_number(answer: str) -> VerificationResult:
    return VerificationResult(answer.isdigit(), "Digits only, with no words.")


model = MockLLM(["There are sixty.", {"lesson": "Give counts as bare digits."}, "60"])
store, tracer = InMemoryKV(), Tracer()
result = reflexion(
    model,
    task="How many minutes are in an hour?",
    verify=is_bare_number,
    task_type="counts",
    memory_get=store.get,
    memory_set=store.set,
    tracer=tracer,
)
print(result, store.get("counts"), tracer.export_jsonl(".traces/verifier.jsonl"), sep="\n")
