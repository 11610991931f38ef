import pytest

from cytoprop.errors import InputError
from cytoprop.files import atomic_writer, check_outputs


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_safe_under_any_of_its_names(tmp_path, link):
    (tmp_path / "labels.csv").write_text("population")
    getattr(tmp_path / "out.csv", link)(tmp_path / "labels.csv")
    with pytest.raises(InputError, match="is also an input"):
        check_outputs([tmp_path / "out.csv"], [tmp_path / "labels.csv"])


def test_two_outputs_cannot_share_a_name_and_a_broken_input_is_no_obstacle(tmp_path):
    (tmp_path / "loop.fcs").symlink_to(tmp_path / "loop.fcs")
    with pytest.raises(InputError, match="is also another output"):
        check_outputs([tmp_path / "out.csv", None, tmp_path / "out.csv"], [tmp_path / "loop.fcs"])


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as handle:
        handle.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]
