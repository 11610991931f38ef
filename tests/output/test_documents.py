import json

import pytest

from cytoprop.output.documents import json_text, parse_document
from cytoprop.store.results import GatedPopulation, PopulationEstimate, Run, SampleResult, Source, Status

RUN = Run(
    "1.0",
    {"loss": "exact"},
    (Source("s.fcs", "s.csv", 10, (GatedPopulation("γδ", None, 10, 1.0),)),),
    results=(
        SampleResult(
            "a",
            "a.fcs",
            Status.CHECK,
            ("why",),
            converged=False,
            populations=(PopulationEstimate("γδ", 1 / 3, 0.1, 3, 0.0, 1.0, "T", 0.5),),
            preview={"dots": [1]},
        ),
        SampleResult("b", "b.fcs", Status.FAILED, covariates={"age": "07"}),
    ),
)


def test_a_run_comes_back_exactly():
    assert parse_document(Run, json_text(RUN)) == RUN


def test_fields_added_by_a_later_release_are_ignored():
    assert parse_document(Run, json_text(RUN).replace('"sample":', '"new": 1, "sample":')) == RUN


@pytest.mark.parametrize(
    "change", [{"schema": 2}, {"results": [{"sample": 1}]}, {"sources": "s"}, {"seconds_sources": float("nan")}]
)
def test_what_cannot_be_trusted_is_refused(change):
    with pytest.raises(ValueError, match=r"^it "):
        parse_document(Run, json.dumps(json.loads(json_text(RUN)) | change))
