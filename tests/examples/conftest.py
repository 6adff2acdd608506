import pytest

from sayso.report import outputs


@pytest.fixture(scope="module")
def no_report():
    """Drawing a report's figures takes longer than a tiny model's whole study."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outputs, "write_report", lambda *_: None)
        yield


@pytest.fixture(scope="session")
def quick():
    """Settings that make any study quick on a tiny model."""
    return {
        "sizes": [12],
        "layers": [1],
        "alphas": [1],
        "scan": "none",
        "design.side_requests": 2,
        "sae.kind": "none",
        "placebos.draws": 19,
        "placebos.fallback_draws": 0,
        "circuit.enabled": False,
        "behaviour.enabled": False,
        "runtime.dtype": "float32",
    }
