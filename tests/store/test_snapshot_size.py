import numpy as np
import pytest
import sqlalchemy as sa

from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.posterior import Posterior
from tactful.store.db.tables import snapshots
from tests.support import KIND, SPAM, decide, judge, settled


@pytest.mark.parametrize(("rows", "stored"), [(0, 0), (1, 1), (12, 12), (30, None)])
def test_a_snapshot_has_a_row_for_each_label_until_the_triangle_is_smaller(rows, stored):
    rng = np.random.default_rng(0)
    prior = Posterior(np.zeros(40), np.diag([0, *rng.uniform(0.1, 9, 39)]))
    learned = prior.update(rng.normal(size=(rows, 40)), np.ones(rows)) if rows else prior
    snapshot = Laplace(learned, LaplaceConfig(prior, 0, 1))
    tensors = snapshot.compact()
    assert (len(tensors["learned"]) if "lower" not in tensors else None) == stored
    restored = Laplace.restore(snapshot.config, tensors).posterior
    np.testing.assert_allclose(restored.covariance, learned.covariance, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "label", "most"), [(KIND[0], "ok", 25e3), (SPAM[0], "toxic", 13e4)]
)
def test_one_label_stores_little(serve, text, label, most):
    http = serve()
    judge(http, decide(http, [text])[0], label)
    assert settled(http)["version"] == 1
    size = sa.select(sa.func.sum(sa.func.length(snapshots.c.weights)))
    assert 3000 < http.replica.read(sa.Connection.scalar, size) < most
