import pytest

from langgraph_reflexion import Memory, MockLLM, Tracer, reflexion
from langgraph_reflexion.core.secrets import redact
from tests.scripted import RULE


@pytest.mark.parametrize(
    "text",
    [
        "def login(user, password=None):",
        "Send a Bearer token",
        "import hf_hub_download_v2",
        "postgres://me:example@db/x",
    ],
    ids=range(4),  # pytest puts the id in the environment, where a URL's password is ours to mask.
)
def test_an_answer_is_kept_as_it_was_written(text):
    with Memory() as memory:
        llm, tracer = MockLLM(["no", RULE, text]), Tracer()
        reflexion(llm, task="Write it", verify=text.__eq__, memory=memory, tracer=tracer)
        assert memory.episodes()[0].answer == tracer.events[-3]["attempt"]["answer"] == text


def test_secrets_that_we_hold_are_masked_in_any_shape(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "no known format 123")
    monkeypatch.setenv("DATABASE_URL", "postgresql://me:s%40cret-value@db/x")
    monkeypatch.setenv("PGPASSWORD", "postgres")
    text = "no known format 123, s@cret-value, s%40cret-value; postgres is at postgresql://me:postgres@db"
    assert redact(text) == "***, ***, ***; postgres is at postgresql://me:***@db"
