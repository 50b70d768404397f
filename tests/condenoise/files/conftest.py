"""Fixtures for the tests of file formats."""

import pytest


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")
