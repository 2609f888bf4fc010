"""Real engines. The 135M model proves wiring, never quality."""

import os
import subprocess
from pathlib import Path

import pytest
from langchain_core.embeddings import Embeddings
from pydantic import BaseModel

from langgraph_reflexion import ChatEmbedded, LocalAgentConfig, RunError, create_reflexion_graph, run_reflexion_task
from langgraph_reflexion.llm.weights import find_weights
from tests.scripted import REFERENCE, TASK, search

pytestmark = pytest.mark.real
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


def assert_researches(llm):
    result = run_reflexion_task(create_reflexion_graph(llm, search), TASK, 1)
    assert len(result["attempts"]) == 2 and result["current_attempt"]
    assert set(result["references"]) <= {REFERENCE}
    assert result["usage"]["input_tokens"] > 300


def test_ollama(start_server, port, tmp_path):
    env = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": str(tmp_path / "models"), "OLLAMA_NO_CLOUD": "1"}
    start_server(["ollama", "serve"], f"http://127.0.0.1:{port}", **env)
    Path("Modelfile").write_text(f'FROM {find_weights(SMALL)}\nTEMPLATE """{CHATML}"""\n')
    subprocess.run(["ollama", "create", "small"], env=os.environ | env, check=True, capture_output=True)
    config = LocalAgentConfig(host=env["OLLAMA_HOST"], model="small")
    assert_researches(config.create_chat_client())
    with pytest.raises(RunError, match="ollama pull absent"):
        assert_researches(config.create_chat_client("absent"))


class City(BaseModel):
    is_capital: bool


def test_embedded():
    llm = ChatEmbedded(SMALL)
    reply = llm.invoke(TASK)
    assert "Paris" in reply.text and reply.usage_metadata["output_tokens"] > 0
    assert "".join(chunk.text for chunk in llm.stream(TASK)).startswith(reply.text[:20])
    assert isinstance(llm.with_structured_output(City).invoke("Paris"), City)
    assert llm.model_copy(update={"max_tokens": 2}).invoke(TASK).response_metadata["finish_reason"] == "length"
    with pytest.raises(RunError, match="context size"):
        llm.invoke("word " * 5000)
    assert_researches(llm)


class MiniLM(Embeddings):
    """all-MiniLM-L6-v2 through ONNX, which spares CI an install of PyTorch."""

    def __init__(self):
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
        self.session = InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def embed_query(self, text):
        ids = [token for token in self.tokenizer.encode(text).ids if token]  # Token 0 is padding.
        inputs = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "token_type_ids": [[0] * len(ids)]}
        return self.session.run(None, inputs)[0][0].mean(axis=0).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def test_recall_by_meaning(open_memory):
    memory = open_memory(embeddings=MiniLM())
    lessons = {
        "Plan a relaxed holiday itinerary for my elderly parents": "On easy walking trips, cap sightseeing at three stops a day.",
        "Fetch the customers from our Postgres database": "Every SQL query must skip soft-deleted rows.",
    }
    for text in lessons.values():
        memory.add(text)
    for task, text in lessons.items():
        assert [lesson.text for lesson in memory.recall(task)] == [text]
        assert open_memory().recall(task) == []
    assert (
        memory.recall("Compose a haiku about autumn leaves")
        == memory.recall("What is the boiling point of lead?")
        == []
    )
