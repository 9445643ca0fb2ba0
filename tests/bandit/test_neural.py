"""These tests compare each fine-tuning policy with a naive computation, on all of a tiny GPT-2.

The naive side shares no code with the policies. It runs one unpadded text at a time through a plain
Hugging Face model, and writes out the paper's losses for autograd.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu
from transformers import GPT2Model

from tactful import policies
from tactful.bandit.neural import network
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.encoder.model_files import locate
from tactful.settings import Settings
from tactful.store.db import arrays
from tests.support import KIND, RUDE

TEXTS = [KIND[0], RUDE[0], "ok", KIND[3] + " " + KIND[4], RUDE[1], RUDE[2]]
ACTIONS = ["publish", "publish", "withhold", "publish", "withhold", "publish"]
TOXIC = [False, True, None, False, None, True]
A, R = [0, 0, 1, 0, 1, 0], [1, -0.5, 0.5, 1, 0.5, -0.5]
BATCHES = [range(4), range(2, 6)]

EPOCHS, RATE, LAMBDA, PRIOR, NOISE = 4, 1e-3, 40.0, 0.002, 0.05
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
    ),
]


@pytest.fixture(params=DEVICES)
def load(request, tiny_gpt2):
    def loaded(name, **changes):
        settings = {
            "preset": "paper",
            "threads": 1,
            "epochs": EPOCHS,
            "learning_rate": RATE,
            "dropout": 0,
            "regularisation": LAMBDA,
            "prior_variance": PRIOR,
            "noise_variance": NOISE,
        }
        return policies.load(
            Settings(
                policy=name,
                language_model=str(tiny_gpt2),
                device=request.param,
                **settings | changes,
            )
        )

    return loaded


class Naive:
    def __init__(self, folder, rate=0.0):
        drops = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], rate)
        self.lm = GPT2Model.from_pretrained(folder, **drops).eval()
        self.head = torch.zeros(2, self.lm.config.n_embd + 1, requires_grad=True)
        self.theta = {f"body.{name}": w for name, w in self.lm.named_parameters()} | {
            "head": self.head
        }
        tokenizer = locate(str(folder)).tokenizer()
        self.ids = [torch.tensor([tokenizer.encode(text).ids]) for text in TEXTS]

    def phi(self, i):
        return torch.cat([self.lm(self.ids[i]).last_hidden_state[0, -1], torch.ones(1)])

    def f(self, i):
        return self.head @ self.phi(i)

    def errors(self, batch):
        return sum((R[i] - self.f(i)[A[i]]) ** 2 for i in batch)

    def minimise(self, loss, more=()):
        """Minimise `loss`, which takes each weight's change since the start of this batch."""
        before = {name: w.detach().clone() for name, w in self.theta.items()}
        adam = torch.optim.Adam([*self.theta.values(), *more], lr=RATE)
        for _ in range(EPOCHS):
            adam.zero_grad()
            loss({name: w - before[name] for name, w in self.theta.items()}).backward()
            adam.step()

    def equation_3(self, batch, strength):
        self.minimise(lambda moved: self.errors(batch) + strength * squared(moved))

    def take(self, snapshot):
        with torch.no_grad():
            for name, weight in self.theta.items():
                weight.copy_(snapshot.theta[name])

    def gaps(self, i, n):
        with torch.no_grad():
            return np.array([float(f[0] - f[1]) for f in (self.f(i) for _ in range(n))])


@pytest.fixture
def naive(tiny_gpt2):
    return Naive(tiny_gpt2)


def squared(moved):
    return sum((each**2).sum() for each in moved.values())


def trained(policy, batches=BATCHES):
    snapshot, contexts = policy.prior(), policy.read(TEXTS)
    for batch in batches:
        snapshot, _ = snapshot.update(
            [Outcome(contexts[i], ACTIONS[i], Rewards(), TOXIC[i]) for i in batch]
        )
    return snapshot


def assert_weights(snapshot, expected):
    assert snapshot.theta.keys() == expected.keys()
    for name, weight in expected.items():
        # Adam magnifies rounding where a gradient is next to nothing: in the keys' bias, which has
        # no effect, and by chance in the odd weight elsewhere.
        off = (snapshot.theta[name].cpu() - weight).abs() > RATE / 50
        assert off.sum() <= (off.numel() / 3 if name.endswith("c_attn.bias") else off.numel() / 500)
    assert not torch.equal(snapshot.theta["body.wte.weight"], snapshot.body.initial["wte.weight"])


def act(policy, snapshot, i, n):
    return snapshot.act(policy.read([TEXTS[i]]) * n, np.random.default_rng(0).spawn(n), Rewards())


def assert_draws(choices, gaps, mean):
    """Assert that the policy's draws publish as often, and spread as far, as the naive ones."""
    assert 0.05 < np.mean(gaps > 0) < 0.95
    assert np.mean([c.action == "publish" for c in choices]) == pytest.approx(
        np.mean(gaps > 0), abs=0.1
    )
    spread = np.sqrt(np.mean([c.uncertainty**2 for c in choices]))
    assert spread == pytest.approx(np.sqrt(np.mean((gaps - mean) ** 2)), rel=0.15)


def test_greedy(load, naive):
    policy = load("greedy")
    snapshot = trained(policy)
    for batch in BATCHES:
        naive.equation_3(batch, LAMBDA)
    assert_weights(snapshot, naive.theta)
    choices = snapshot.act(policy.read(TEXTS), np.random.default_rng(0).spawn(6), Rewards())
    for i, choice in enumerate(choices):
        publish, withhold = naive.f(i).tolist()
        assert (choice.action, choice.propensity) == (
            "publish" if publish > withhold else "withhold",
            1,
        )
        risk = np.clip(1 / 3 - (publish - withhold) / 1.5, 0, 1)
        assert choice.risk == pytest.approx(risk, abs=1e-3)


def test_the_zero_head_ties_and_a_coin_decides(load):
    policy = load("greedy")
    choices = act(policy, policy.prior(), 0, 40)
    assert {(c.action, c.propensity) for c in choices} == {("publish", 0.5), ("withhold", 0.5)}


def test_dropout(load, tiny_gpt2):
    naive, snapshot = Naive(tiny_gpt2, rate=0.3), trained(load("dropout"))
    for batch in BATCHES:
        naive.equation_3(batch, LAMBDA)
    assert_weights(snapshot, naive.theta)

    # Move the bias until the two actions are close, where the draw matters.
    head = snapshot.theta["head"].clone()
    head[1, -1] += naive.gaps(0, 1)[0]
    policy = load("dropout", dropout=0.3)
    snapshot = replace(policy.prior(), theta=snapshot.theta | {"head": head})
    naive.take(snapshot)
    [mean] = naive.gaps(0, 1)
    naive.lm.train()
    torch.manual_seed(0)
    assert_draws(act(policy, snapshot, 0, 500), naive.gaps(0, 500), mean)


def test_dropout_is_on_in_training_for_every_policy(load):
    heads = [trained(load("greedy", dropout=rate)).theta["head"] for rate in (0, 0.3, 0.3)]
    assert not torch.allclose(heads[0], heads[1], atol=1e-4)
    assert torch.allclose(heads[1], heads[2], atol=1e-4)


def test_diag_la(load, naive):
    policy = load("diag-la")
    snapshot = trained(policy)
    H = {name: torch.full_like(w, 1 / PRIOR) for name, w in naive.theta.items()}
    for batch in BATCHES:
        naive.minimise(
            lambda moved, batch=batch: (
                naive.errors(batch) / (2 * NOISE)
                + sum((H[name] * d**2).sum() for name, d in moved.items()) / 2
            )
        )
        for i in batch:
            gradients = torch.autograd.grad(naive.f(i)[A[i]], list(naive.theta.values()))
            for name, gradient in zip(H, gradients, strict=True):
                H[name] = H[name] + gradient**2 / NOISE
    assert_weights(snapshot, naive.theta)
    for name, diagonal in H.items():
        torch.testing.assert_close(
            snapshot.belief[name].cpu() - 1 / PRIOR, diagonal - 1 / PRIOR, rtol=0.02, atol=1e-3
        )

    [mean] = naive.gaps(0, 1)
    gaps = []
    torch.manual_seed(0)
    for _ in range(500):
        naive.take(snapshot)
        for name, weight in naive.theta.items():
            weight.data += torch.randn_like(weight) / H[name].sqrt()
        gaps.extend(naive.gaps(0, 1))
    assert_draws(act(policy, snapshot, 0, 500), np.array(gaps), mean)


def test_last_la(load, naive):
    policy = load("last-la")
    snapshot = trained(policy)
    size = naive.head.numel()
    H = torch.eye(size) / PRIOR
    for batch in BATCHES:
        naive.equation_3(batch, NOISE / PRIOR)

        def likelihood(flat, batch=batch):
            f = {i: flat.view(2, -1) @ naive.phi(i).detach() for i in batch}
            return sum((R[i] - f[i][A[i]]) ** 2 for i in batch) / (2 * NOISE)

        H += torch.autograd.functional.hessian(likelihood, naive.head.detach().flatten())
    assert_weights(snapshot, naive.theta)
    ours = torch.block_diag(snapshot.belief["0"], snapshot.belief["1"]).inverse()
    torch.testing.assert_close(ours.cpu().float(), H, rtol=1e-3, atol=0.1)

    torch.manual_seed(0)
    posterior = torch.distributions.MultivariateNormal(
        naive.head.detach().flatten(), precision_matrix=H
    )
    f = posterior.sample((50_000,)).view(-1, 2, size // 2) @ naive.phi(0).detach()
    gaps, choices = (f[:, 0] - f[:, 1]).numpy(), act(policy, snapshot, 0, 500)
    assert_draws(choices, gaps, gaps.mean())
    for action, propensity in {(c.action, c.propensity) for c in choices}:
        assert propensity == pytest.approx(np.mean((gaps > 0) == (action == "publish")), abs=0.01)


def test_epinet(load, naive, monkeypatch):
    policy = load("epinet", prior_scale=0.7)
    start = policy.prior()
    eta = {
        name: w.cpu().clone().requires_grad_()
        for name, w in start.theta.items()
        if name.startswith("epinet.")
    }
    fixed = {f"epinet.{name}": w.cpu().clone() for name, w in start.belief.items()}
    assert [tuple(eta[f"epinet.W{layer}"].shape) for layer in (1, 2)] == [(256, 16 + 32), (64, 256)]

    def g(i, z):
        inputs = torch.cat([naive.phi(i)[:-1].detach(), z])
        total = naive.f(i)
        for w, scale in [(eta, 1), (fixed, 0.7)]:
            hidden = gelu(w["epinet.W1"] @ inputs + w["epinet.b1"])
            total = total + scale * (w["epinet.W2"] @ hidden + w["epinet.b2"]).view(32, 2).T @ z
        return total

    # The naive side needs the indices that the policy drew; it takes a batch shortest first.
    drawn = []
    normal = network.normal

    def recording_normal(shape, source):
        drawn.append(normal(shape, source))
        return drawn[-1]

    monkeypatch.setattr(network, "normal", recording_normal)
    snapshot = trained(policy)
    indices = torch.cat(drawn).cpu()
    assert len(indices.unique(dim=0)) == 2 * EPOCHS * 4
    stream = iter(indices)
    for batch in BATCHES:
        order = sorted(batch, key=lambda i: naive.ids[i].shape[1])
        naive.minimise(
            lambda moved, order=order: (
                sum((R[i] - g(i, next(stream))[A[i]]) ** 2 for i in order) + LAMBDA * squared(moved)
            ),
            eta.values(),
        )
    assert_weights(snapshot, naive.theta | eta)
    assert all(torch.equal(w, start.belief[name]) for name, w in snapshot.belief.items())

    torch.manual_seed(0)
    gaps = np.array([float(np.subtract(*g(0, torch.randn(32)).tolist())) for _ in range(500)])
    assert_draws(act(policy, snapshot, 0, 500), gaps, gaps.mean())


@pytest.mark.parametrize("tune", ["all", 1, "head"])
@pytest.mark.parametrize("name", policies.PAPER)
def test_a_snapshot_never_changes_survives_storage_and_draws_by_comment(load, name, tune):
    policy = load(name, tune=tune, dropout=0.1, standardise=True)
    prior = arrays.pack_all(policy.prior().tensors())
    snapshot = trained(policy)
    assert arrays.pack_all(policy.prior().tensors()) == prior
    restored = policy.restore(arrays.unpack_all(arrays.pack_all(snapshot.tensors())))
    assert restored.updates == 2

    contexts = policy.read(TEXTS)
    together = snapshot.act(contexts, [np.random.default_rng(i) for i in range(6)], Rewards())
    for i, choice in enumerate(together):
        [alone] = restored.act([contexts[i]], [np.random.default_rng(i)], Rewards())
        assert alone.action == choice.action
        assert (alone.risk, alone.uncertainty) == pytest.approx(
            (choice.risk, choice.uncertainty), abs=1e-4
        )


def test_a_label_on_a_withheld_comment_trains_both_actions(load):
    policy = load("greedy")
    [x] = policy.read(["hello"])
    for toxic, rows in [(None, [False, True]), (True, [True, True])]:
        snapshot, _ = policy.prior().update([Outcome(x, "withhold", Rewards(), toxic)])
        assert snapshot.theta["head"].any(1).tolist() == rows
