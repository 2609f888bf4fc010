"""A model is treated by its profile, wrapped or bare."""

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.runnables import ConfigurableField
from langchain_ollama import ChatOllama

from langgraph_reflexion import ConfigError, MockLLM, ModelProfile, ReflexionOptions, create_reflexion_graph
from tests.scripted import DONE, DRAFT, PARIS, TASK, search
from tests.wire import Cut, Status

PAGES = [{**PARIS, "url": f"p{n}", "content": f"{PARIS['content']} " * 20} for n in range(20)]
SETTINGS = {"model": "tiny", "num_ctx": 2048, "temperature": 0, "top_k": 7}


def requests(ollama, llm, config=None, **options):
    """What the server gets for a draft, its repair and a revision."""
    ollama.requests.clear()
    ollama.script = ["{}", DRAFT, f"Sure! {DONE}"]
    create_reflexion_graph(llm, lambda query: PAGES, options=ReflexionOptions(**options)).invoke({"task": TASK}, config)
    return list(ollama.requests)


WRAPPERS = {
    "retry": lambda make: make().with_retry(),
    "fallbacks": lambda make: make().with_fallbacks([make(model="other")]),
    "config": lambda make: make().with_config(tags=["mine"]),
    "bind": lambda make: make(model="other", top_k=None).bind(model="tiny", top_k=7),
    "options": lambda make: make(num_ctx=9, top_k=1).bind(options={"num_ctx": 2048, "top_k": 7, "temperature": 0}),
    "fields": lambda make: make(top_k=1).configurable_fields(top_k=ConfigurableField("top_k")),
    "init": lambda make: init_chat_model(
        model_provider="ollama", base_url=make().base_url, configurable_fields=["top_k"], **SETTINGS | {"top_k": 1}
    ),
    "nested": lambda make: make().with_config(tags=["a"]).with_retry().with_fallbacks([make()]).with_config(tags=["b"]),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_model_sends_what_the_bare_one_does(ollama, wrapper):
    def make(**changes):
        return ChatOllama(base_url=ollama.url, **SETTINGS | changes)

    bare = requests(ollama, make())
    assert bare[1]["format"] and bare[1]["options"]["temperature"] == 0.3 and bare[1]["options"]["num_predict"] < 2048
    assert requests(ollama, WRAPPERS[wrapper](make), {"configurable": {"top_k": 7}}) == bare


def test_a_fallback_is_still_used_and_gets_the_schema(ollama):
    ollama.script = lambda request: Status(404) if request["model"] == "tiny" else DONE
    llm = ollama.llm.with_fallbacks([ChatOllama(model="spare", base_url=ollama.url)])
    assert create_reflexion_graph(llm, search).invoke({"task": TASK})["stop_reason"] == "complete"
    assert [(request["model"], bool(request["format"])) for request in ollama.requests[:2]] == [
        ("tiny", True),
        ("spare", True),
    ]


@pytest.mark.parametrize(("name", "is_small"), [("llama3.1:70b", False), ("smollm2", True), ("llama3.2:1b", True)])
def test_the_model_decides_and_not_its_window(ollama, name, is_small):
    sent = requests(ollama, ChatOllama(model=name, base_url=ollama.url, num_ctx=8192))
    draft, revision = sent[1]["messages"], sent[2]["messages"]
    assert (len(draft) > 2, revision[-1]["content"].count("] Paris: ") <= 5) == (is_small, is_small)
    assert ("where they disagree" in revision[0]["content"]) != is_small


def test_a_given_profile_comes_first(ollama):
    profile = ModelProfile(window=3000, reply_tokens=300, examples=False, structured_output=False, thinking=False)
    first = requests(ollama, ChatOllama(model="smollm2", base_url=ollama.url), profile=profile)[0]
    assert (first["options"], first["think"]) == ({"num_ctx": 3000, "num_predict": 300}, False)
    assert (len(first["messages"]), first.get("format")) == (2, None)


def test_each_role_has_its_own_profile():
    weak, strong = MockLLM([DRAFT]), MockLLM([DONE], profile={"max_input_tokens": 200_000})
    options = ReflexionOptions(profile=ModelProfile(window=2048, examples=True))
    create_reflexion_graph(weak, lambda query: PAGES, revisor_llm=strong, options=options).invoke({"task": TASK})
    assert (len(weak.calls[0]), len(strong.calls[0]), strong.calls[0][-1].text.count("] Paris: ")) == (6, 2, 20)


@pytest.mark.parametrize("cap", [None, -1, 1600])
def test_a_model_that_thinks_has_room_and_the_users_cap_stands(ollama, cap):
    ollama.script = lambda request: Cut("") if 0 < request["options"]["num_predict"] < 1600 else DONE
    llm = ChatOllama(model="tiny", base_url=ollama.url, num_predict=cap)
    assert create_reflexion_graph(llm, search).invoke({"task": TASK})["usage"]["llm_calls"] == 2
    assert cap is None or {request["options"]["num_predict"] for request in ollama.requests} == {cap}


@pytest.mark.parametrize("fields", [{"window": 0}, {"evidence_share": 2}, {"reply_tokens": 99, "window": 99}])
def test_a_bad_profile_is_named(fields):
    with pytest.raises(ConfigError, match=next(iter(fields))):
        ModelProfile(**fields)
