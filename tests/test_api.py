import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import cytoprop
from cytoprop.errors import InputError, UsageError

MARKERS = ["CD19", "CD56", "CD3"]
NAMES = np.array(["B", "NK", "T"])


def events(counts, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(3), counts))
    return 1 + 3 * np.eye(3)[classes] + rng.normal(0, 0.2, (len(classes), 3)), classes


SOURCE, CLASSES = events((200, 200, 200))
TARGET = events((300, 120, 180), seed=1)[0]


def proportions(table):
    return pytest.approx(dict(zip(table["population"], table["proportion"], strict=True)), abs=0.02)


def test_paths_give_the_commands_table(tmp_path):
    source, labels, target, out = (tmp_path / f"{name}.csv" for name in ("source", "labels", "target", "out"))
    pd.DataFrame(SOURCE, columns=MARKERS).to_csv(source, index=False)
    pd.DataFrame(TARGET, columns=MARKERS).to_csv(target, index=False)
    pd.DataFrame({"population": NAMES[CLASSES]}).to_csv(labels, index=False)
    arguments = ["--source", source, "--labels", labels, target, "--loss", "entropic", "--per-class", "50", "-o", out]
    subprocess.run([sys.executable, "-m", "cytoprop", "estimate", *arguments], check=True)
    table, expected = cytoprop.estimate(source, str(labels), target, loss="entropic", per_class=50), pd.read_csv(out)
    assert list(table.columns) == list(expected.columns)
    for column in ("proportion", "transport", "low", "count"):
        np.testing.assert_allclose(table[column].astype(float), expected[column], rtol=1e-8)
    assert table.attrs["settings"]["requested"]["per_class"] == 50


def test_arrays_with_numbers_for_labels_are_left_unchanged():
    source, target = SOURCE.copy(), TARGET.copy()
    assert proportions(cytoprop.estimate(source, CLASSES, target)) == {"0": 0.5, "1": 0.2, "2": 0.3}
    assert (source == SOURCE).all()
    assert (target == TARGET).all()


def test_frames_are_matched_by_name_and_the_label_column_is_no_marker():
    source = pd.DataFrame(SOURCE, columns=MARKERS).assign(kind=pd.Series(CLASSES).replace(2, None).astype("Int64"))
    table = cytoprop.estimate(source, "kind", {"donor": pd.DataFrame(TARGET, columns=MARKERS).iloc[:, ::-1]})
    assert set(table["sample"]) == {"donor"}
    assert proportions(table) == {"0": 0.5, "1": 0.2, "Ungated": 0.3}


def test_several_sources_and_a_target_that_fails():
    other, classes = events((100, 300, 200), seed=2)
    with pytest.warns(UserWarning, match=r"target 2 \(failed\)"):
        table = cytoprop.estimate([SOURCE, other], [NAMES[CLASSES], NAMES[classes]], [TARGET, TARGET[:, :2]], jobs=2)
    assert list(table["status"]) == ["ok", "ok", "ok", "failed"]
    assert table["count"].sum() == 600


@pytest.mark.parametrize(
    ("change", "fault", "cause"),
    [
        ({"reg": -1}, UsageError, "reg"),
        ({"loss": "best"}, UsageError, "divergence"),
        ({"refine": "no"}, UsageError, "refine"),
        ({"per_klass": 5}, TypeError, "per_klass"),
        ({"no_clean": True}, TypeError, "Did you mean 'clean'"),
        ({"medians": True}, UsageError, "path"),
        ({"sheet": pd.DataFrame({"file": ["a.fcs"]})}, UsageError, "path"),
        ({"wide": "of_parent"}, UsageError, "nested"),
        ({"labels": None, "model": "panel.cytoprop"}, UsageError, "not both"),
        ({"labels": CLASSES[:10]}, InputError, "600"),
        ({"targets": []}, UsageError, "No targets"),
        ({"targets": TARGET[0]}, InputError, "row per event"),
        ({"columns": ["CD3"]}, InputError, "column"),
    ],
)
def test_faults_are_raised(change, fault, cause):
    with pytest.raises(fault, match=cause):
        cytoprop.estimate(**{"source": SOURCE, "labels": CLASSES, "targets": TARGET} | change)


def test_the_manuals_examples(sample_data, monkeypatch, tmp_path):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    page = (sample_data.parent / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert list(names["counts"].sum(axis=1)) == [6000] * 6
    assert proportions(names["table"]) == {"0": 0.8, "1": 0.2}
    found, medians = names["results"].table.query("sample == 'control_1'"), names["results"].medians
    assert names["results"].members("control_1").sum().tolist() == found["count"].tolist()
    assert len(medians) == len(names["results"].table) * medians["marker"].nunique()
    assert names["tests"]["fdr"].min() < 0.05
    assert "stimulated_3" in Path("report.html").read_text(encoding="utf-8")


def test_a_loaded_model_labels_each_event(tmp_path):
    cytoprop.fit(SOURCE, NAMES[CLASSES], columns=MARKERS).save(tmp_path / "panel.cytoprop")
    target, classes = events((300, 120, 180), seed=1)
    target[7, 0] = np.nan
    labels = cytoprop.load(tmp_path / "panel.cytoprop").gate({"a": target}, columns=MARKERS).labels("a")
    assert labels.isna().tolist() == [event == 7 for event in range(600)]
    assert labels.drop(7).tolist() == np.delete(NAMES[classes], 7).tolist()


def test_anndata_brings_its_markers_and_labels():
    def annotated(values, **obs):
        var = pd.DataFrame({"channel": ["FL1-A", "FL2-A", "FL3-A"], "marker": MARKERS}, index=MARKERS)
        return SimpleNamespace(X=values, var=var, obs=pd.DataFrame(obs, index=range(len(values))), uns={})

    table = cytoprop.estimate(annotated(SOURCE, kind=NAMES[CLASSES]), "kind", annotated(TARGET), wide="count")
    assert table[["B", "NK", "T"]].iloc[0].tolist() == [300, 120, 180]


def test_a_models_file_serves_estimate_and_suggest(tmp_path):
    cytoprop.fit(SOURCE, NAMES[CLASSES]).save(path := tmp_path / "panel.cytoprop")
    assert cytoprop.estimate(TARGET, model=path)["count"].tolist() == [300, 120, 180]
    targets = {"alike": events((900, 900, 900), 2)[0], "drifted": events((900, 900, 900), 3)[0] + 0.8}
    for gated in ({"model": path}, {"source": SOURCE, "labels": CLASSES}):
        assert cytoprop.suggest(targets, 1, **gated)["sample"].tolist() == ["drifted"]


def test_compare_takes_a_sheet_and_writes_a_report(tmp_path):
    rows = [
        (f"s{at}", name, count) for at in range(6) for name, count in (("B", 100 + at + 200 * (at > 2)), ("T", 900))
    ]
    pd.DataFrame({"sample": [f"s{at}" for at in range(6)], "dose": [0, 0, 0, 5, 5, 5]}).to_csv(tmp_path / "sheet.csv")
    table = pd.DataFrame(rows, columns=["sample", "population", "count"])
    tests = cytoprop.compare(table, "dose", control=5, sheet=tmp_path / "sheet.csv", report=tmp_path / "tests.html")
    assert tests["effect"][0] == pytest.approx(np.log(101 / 304), abs=0.01)
    assert "s5" in (tmp_path / "tests.html").read_text(encoding="utf-8")
