import numpy as np
import pandas as pd
import pytest
from manual import ROOT

import sayso
from sayso.stats.results import Operation
from sayso.study.result import read_findings

STUDY = ROOT / "examples/indirect_objects/study.yaml"
# The heads that act at the last token in Wang et al., arXiv 2211.00593.
NAME_MOVERS, NEGATIVE_MOVERS = ["9.9", "10.0", "9.6"], ["10.7", "11.10"]
BACKUPS, INHIBITORS = ["10.10", "10.6", "10.2", "10.1", "11.2", "9.7", "9.0", "11.9"], ["7.3", "7.9", "8.6", "8.10"]


def on_the_patched_units(result):
    """Each head's mean estimate and mean exact patch. The table's `exact` leans on the estimate, so it cannot serve."""
    (evidence,) = read_findings(result.folder, result.manifest).views
    estimates, rows = evidence.results.record("attributions"), []
    for key in evidence.results.conditions:
        if key.operation is Operation.PATCH_COMPONENT and estimates[key.component]["kind"] == "head":
            exact = evidence.by_unit(evidence.exact([key]), "difference") / -2
            patched = np.isfinite(exact)
            rows.append(
                {"exact": exact[patched].mean(), "estimate": estimates[key.component]["values"][patched].mean()}
            )
    return pd.DataFrame(rows)


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_gpt2s_published_circuit_is_found(tmp_path):
    result = sayso.run(STUDY, out=tmp_path, quiet=True)
    heads = result.tables["components"].query("kind == 'head'").set_index("component")
    top = heads.nsmallest(10, "rank").index
    assert top.isin([*NAME_MOVERS, *NEGATIVE_MOVERS, *BACKUPS, *INHIBITORS]).sum() >= 9
    assert (heads["band_low"][top.intersection(NAME_MOVERS + INHIBITORS)] > 0).all()
    assert (heads["band_high"][NEGATIVE_MOVERS] < 0).all()
    both = on_the_patched_units(result)
    assert len(both) == 144
    assert both["estimate"].corr(both["exact"]) >= 0.98
