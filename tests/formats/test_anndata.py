from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from cytoprop.formats.anndata import from_anndata, is_anndata
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from tests.builders import CHANNELS, MARKERS, SPILL, spill_keyword, spilled, stained

TRUE = stained()
NAMES = [marker or channel for channel, marker in zip(CHANNELS, MARKERS, strict=True)]


def annotated(values, in_x, spill, kind=np.array):
    """As readfcs reads a file, after pytometry has moved the channels that are not `in_x` to obs."""
    var = pd.DataFrame({"channel": CHANNELS, "marker": pd.Categorical(MARKERS)}, NAMES)
    obs = pd.DataFrame({NAMES[at]: values[:, at] for at in range(6) if at not in in_x})
    obs["age"], obs["donor"] = np.linspace(20, 80, len(obs)), "a"
    meta = {f"p{number}n": name for number, name in enumerate(CHANNELS, 1)} | {"p5s": "HLA-DR", "spill": spill}
    return SimpleNamespace(X=kind(values[:, in_x]), var=var.iloc[in_x], obs=obs, uns={"meta": meta})


@pytest.mark.parametrize("kind", [np.array, csr_matrix])
@pytest.mark.parametrize("in_x", [[0, 1, 2, 3, 4, 5], [2, 3]])
@pytest.mark.parametrize(
    ("values", "spill"),
    [
        (spilled(TRUE), pd.DataFrame(SPILL, NAMES[2:5], NAMES[2:5])),
        (spilled(TRUE), spill_keyword()["$SPILLOVER"]),
        (TRUE, pd.DataFrame(SPILL, CHANNELS[2:5], CHANNELS[2:5])),
        (TRUE, None),
    ],
    ids=["by marker", "keyword", "compensated already", "no matrix"],
)
def test_every_channel_is_found_and_compensated_once(values, spill, in_x, kind):
    data = annotated(values, in_x, spill, kind)
    sample = from_anndata("x", data)
    panel = choose_panel(sample, PanelSettings())
    assert is_anndata(data)
    assert sorted(panel.markers) == sorted(NAMES[:5])
    assert np.allclose(panel.events(sample).linear(), TRUE[:, [NAMES.index(name) for name in panel.markers]])


@pytest.mark.parametrize("place", ["var", "meta"])
def test_gains_and_log_amplifiers_are_undone_as_in_the_file(place):
    stored = TRUE.copy()
    stored[:, 3] = 512
    data = annotated(stored, list(range(6)), None)
    for key, at, text in (("PnG", 0, "4.0"), ("PnG", 5, "0.01"), ("PnE", 3, "4,1"), ("PnR", 3, "1024")):
        if place == "var":
            data.var.loc[NAMES[at], key] = text
        else:
            data.uns["meta"][f"p{at + 1}{key[-1].lower()}"] = text
    assert np.allclose(from_anndata("x", data).read([0, 3, 5]), stored[:, [0, 3, 5]] * [1 / 4, 100 / 512, 1])
    assert np.array_equal(data.X, stored)
