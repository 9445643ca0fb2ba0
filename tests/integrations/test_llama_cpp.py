"""The adviser's protocol, on llama.cpp's own server with a small real model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.servers import free_port
from tests.support import KIND, ROOT, RUDE, case, control, eventually, ok, post, put_rules

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAM = shutil.which("llama-server", path=f"{ROOT}/.llama/bin:{os.environ['PATH']}")

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs llama.cpp; tests/get-servers gets it")


def convert(file):
    """Write the model in llama.cpp's format."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    try:
        folder = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    except OSError:
        pytest.skip(f"{MODEL} cannot be downloaded")
    config = json.loads(Path(folder, "config.json").read_text())
    tokenizer = json.loads(Path(folder, "tokenizer.json").read_text())
    writer, layers = gguf.GGUFWriter(file, "llama"), config["num_hidden_layers"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([3 if token in special else 1 for token in vocabulary])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(f"{folder}/model.safetensors").items():
        weights = tensor.float().numpy()
        count = heads.get(name.split(".")[-2])
        if count:  # llama.cpp pairs the rotated dimensions in another order.
            weights = (
                weights.reshape(count, 2, -1, weights.shape[1])
                .swapaxes(1, 2)
                .reshape(weights.shape)
            )
        kind = (
            gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        )
        writer.add_tensor(
            names.get_name(name, [".weight"]), gguf.quantize(weights, kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def llama(tmp_path):
    convert(tmp_path / "model.gguf")
    port = free_port()
    command = [PROGRAM, "-m", tmp_path / "model.gguf", "--port", str(port), "-t", "1", "-c", "2048"]

    def is_ready():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(is_ready, 120)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_real_server_answers_in_the_form_that_is_asked_for(llama, serve):
    """The model is far too small to be right, so only the form is checked."""
    http = serve(adviser_url=llama, adviser_model="smollm", adviser_timeout_s=120)
    put_rules(http, {"name": "Pictures", "when": {"has": ["image"]}, "then": "advise"})
    made = [post(http, RUDE[0]), post(http, KIND[0], images=["https://img.example/a.png"])]
    control(http, adviser="act", adviser_share=1, guidelines="Be civil.")
    eventually(lambda: [w for w in ok(http.get("/adviser"))["weeks"] if w["calls"] >= 2], 240)
    answers = [case(http, each)["advice"] for each in made]
    assert [each["state"] for each in answers] == ["answered"] * 2
    assert answers[1]["action"] != "publish"  # It has not seen the image.
    [week] = ok(http.get("/adviser"))["weeks"]
    assert (week["failures"], week["tokens_in"] > 400, week["tokens_out"] > 20) == (0, True, True)
