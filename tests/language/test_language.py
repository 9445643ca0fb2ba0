"""These tests check the split language model, and the settings that choose what is fine-tuned."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.language.split_model import LanguageModel
from tactful.policies import recipes
from tactful.settings import Settings
from tests.support import KIND, RUDE

TEXTS = ["ok", KIND[0], " ".join(RUDE[:3])]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
ARCHITECTURES = {
    "gpt2": {"n_embd": 16, "n_layer": 3, "n_head": 2},
    "llama": SIZES,
    "gpt_neox": SIZES,
    "bert": SIZES,
    "t5": {"d_model": 16, "num_layers": 3, "num_heads": 2, "d_kv": 8, "d_ff": 32},
}


@pytest.mark.parametrize("tune", ["all", 2, "head"])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_padded_and_cut_a_model_gives_its_own_last_token(kind, tune, tiny_gpt2, tmp_path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=400, **ARCHITECTURES[kind])
    plain = transformers.AutoModel.from_config(config).eval()
    plain.save_pretrained(tmp_path)
    shutil.copy(tiny_gpt2 / "tokenizer.json", tmp_path)
    if (kind, tune) == ("t5", 2):  # T5's first block computes the position bias for all blocks.
        with pytest.raises(TactfulError, match="cannot run alone"):
            LanguageModel(str(tmp_path), tune, 24, False, "cpu")
        return
    model = LanguageModel(str(tmp_path), tune, 24, False, "cpu")
    features = model.features(model.initial, model.read(TEXTS))
    for text, row in zip(TEXTS, features, strict=True):
        ids = torch.tensor([locate(str(tmp_path)).tokenizer().encode(text).ids[:24]])
        hidden = (plain.get_encoder() if kind == "t5" else plain)(ids).last_hidden_state
        torch.testing.assert_close(row[:-1], hidden[0, -1], atol=5e-3, rtol=0)


def test_what_trains_is_a_setting(tiny_gpt2):
    def trained(tune):
        weights = LanguageModel(str(tiny_gpt2), tune, 24, True, "cpu").initial
        return sum(weight.numel() for weight in weights.values())

    plain = transformers.AutoModel.from_pretrained(tiny_gpt2)
    top = sum(weight.numel() for weight in [*plain.h[-1].parameters(), *plain.ln_f.parameters()])
    assert [trained(tune) for tune in ("all", 1, "head")] == [plain.num_parameters(), top, 0]
    with pytest.raises(TactfulError, match="has 2 blocks"):
        trained(3)


def test_threads_with_different_weights_do_not_mix(tiny_gpt2):
    model = LanguageModel(str(tiny_gpt2), 1, 24, False, "cpu")
    contexts = model.read(TEXTS)

    def features(scale):
        return model.features({name: w * scale for name, w in model.initial.items()}, contexts)

    scales = [1, 2, 3, 4] * 25
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(features, scales)), list(map(features, scales)))


def test_the_scratch_model_is_the_papers_and_the_same_in_every_process():
    first, second = (LanguageModel("scratch", "all", 64, False, "cpu").initial for _ in range(2))
    assert 6.9e6 < sum(weight.numel() for weight in first.values()) < 7e6
    torch.testing.assert_close(first, second)


def test_the_preset_is_the_papers_table_and_a_setting_overrides_it():
    def recipe(task, **settings):
        return recipes.resolve(recipes.for_task(Settings(preset="paper", **settings), task), "cuda")

    shared = {
        "tune": "all",
        "standardise": False,
        "epochs": 50,
        "learning_rate": 3e-5,
        "dropout": 0.1,
    }
    assert recipe("hate", policy="epinet").items() >= (shared | {"regularisation": 1}).items()
    for policy, prior in [("diag-la", 1e-4), ("last-la", 0.01)]:
        assert (
            recipe("hate", policy=policy).items()
            >= {"prior_variance": prior, "noise_variance": 0.01}.items()
        )
    assert [recipe(task)["max_tokens"] for task in ("imdb", "toxic", "hate", "offensive")] == [
        256,
        128,
        64,
        64,
    ]
    assert recipe("imdb", max_tokens=9, tune="2").items() >= {"max_tokens": 9, "tune": 2}.items()
