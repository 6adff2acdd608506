import pytest

from sayso.report import outputs


@pytest.fixture(scope="module")
def run():
    """`sayso.run` without the report, whose figures take longer than a tiny model's whole study."""
    import sayso

    def without_report(*args, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(outputs, "write_report", lambda *_: None)
            return sayso.run(*args, quiet=True, **options)

    return without_report
