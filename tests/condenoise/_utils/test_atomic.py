import pytest

from condenoise._utils.atomic import write_atomically


def test_interrupted_write_preserves_the_old_file(tmp_path):
    def write_and_interrupt():
        with write_atomically(tmp_path / "table.csv") as temporary_path:
            temporary_path.write_text("ne")
            raise KeyboardInterrupt

    (tmp_path / "table.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
