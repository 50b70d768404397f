import os

import pytest

from condenoise.core.backend import _filter_absl_log


def test_only_absl_log_lines_are_removed_from_stderr(capfd):
    with _filter_absl_log():
        os.write(2, b"WARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n")
        os.write(2, b"I0000 00:00:1.5 28041 port.cc:153] oneDNN custom operations are on.\nanother thread\n")
    assert capfd.readouterr().err == "another thread\n"


def test_stderr_is_restored_after_an_exception(capfd):
    with pytest.raises(ImportError), _filter_absl_log():
        raise ImportError
    os.write(2, b"I0000 after the import\n")
    assert capfd.readouterr().err == "I0000 after the import\n"
