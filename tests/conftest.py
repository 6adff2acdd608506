import pytest
import torch
from tiny import save_tiny

# Tiny models gain nothing from threads, and on a busy machine they lose a great deal.
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_instruct(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("models") / "tiny-instruct", layers=5, seed=0)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("models") / "tiny-base", layers=5, seed=1, chat=False)


@pytest.fixture(scope="session")
def small(tiny_instruct):
    """The keys of a quick study. Lay changes over it with `|`."""
    return {
        "model": str(tiny_instruct),
        "sizes": [12],
        "layers": [1, 3],
        "alphas": [0.5, 1],
        "design": {"side_requests": 6, "corpus": 48},
        "sae": {"epochs": 3},
        "placebos": {"draws": 39},
        "runtime": {"dtype": "float32"},
    }
