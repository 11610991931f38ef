import pytest

from cytoprop.formats.opening import open_sample
from cytoprop.sources.reading import read_gating
from tests.builders import write_raw
from tests.sources.gate_xml import TRUE


@pytest.fixture
def source(tmp_path):
    return open_sample(write_raw(tmp_path / "source.fcs", TRUE, keywords={"$FIL": "Tube_001.fcs", "$TIMESTEP": 0.01}))


@pytest.fixture
def gate(tmp_path, source):
    def read(text, sample=source):
        (tmp_path / "gates.wsp").write_text(text)
        return read_gating(tmp_path / "gates.wsp", sample)

    return read
