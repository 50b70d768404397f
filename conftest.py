"""Skips, and reports, the tests and notebook cells that need the papers' images when those are unavailable."""

import os

import pytest
from hypothesis import settings

from study import images

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def needs_images(item):
    tags = item.cell.metadata.get("tags", ()) if hasattr(item, "cell") else ()
    return "needs-images" in tags or item.get_closest_marker("needs_images")


def pytest_collection_modifyitems(items):
    if dependent_items := [item for item in items if needs_images(item)]:
        try:
            images.fetch_all_files()
        except images.ImagesUnavailableError as error:
            if os.environ.get("CI"):
                raise pytest.UsageError(f"no test may be skipped when CI is set, but {error}") from error
            for item in dependent_items:
                item.add_marker(pytest.mark.skip(reason=f"skipped {item.nodeid}: {error}"))
