import io

import numpy as np
import pandas as pd
import PIL.Image
import pytest

from study import thesis
from study.figures import DPI
from study.thesis_plots import PANEL_SPACING, TITLE_HEIGHT, draw_panels

CALIBRATIONS = pd.DataFrame({"step_size": [1, 2, 4], "step_count": [40, 20, 10], "psnr": [26.0, 25.97, 25.8]})


def test_calibration_selects_the_fewest_steps_within_the_tolerance():
    assert thesis.select_calibration(CALIBRATIONS, ["step_size"]) == {"step_size": 2, "step_count": 20, "psnr": 25.97}


@pytest.mark.parametrize("psnr", [[26, 25.9, 25.8], [26, 26, 26]], ids=["smallest", "largest"])
def test_calibration_at_the_edge_of_its_grid_is_an_error(psnr):
    with pytest.raises(AssertionError, match="edge of its grid"):
        thesis.select_calibration(CALIBRATIONS.assign(psnr=psnr), ["step_size"])


def test_differences_are_paired_and_omit_images_that_lack_a_draw():
    rows = [("a", 0, 1, 3), ("a", 1, 2, 7), ("b", 0, 5, 5)]
    table = pd.DataFrame(rows, columns=["image", "seed", "old", "new"]).melt(["image", "seed"], var_name="variant")
    assert thesis.compute_differences(table, "value", "new", "old").to_dict("list") == {"a": [2, 5]}


@pytest.mark.parametrize(("shape", "zoom"), [((512, 512), 1), ((90, 128), 4), ((700, 300), 1)])
def test_saved_panel_has_every_pixel_of_its_image(shape, zoom):
    image = 255 * np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)
    buffer = io.BytesIO()
    draw_panels([{"title": image}], "credit").savefig(buffer, format="png", dpi=DPI)
    panel = np.array(PIL.Image.open(buffer).convert("L"))[TITLE_HEIGHT:, PANEL_SPACING:]
    np.testing.assert_array_equal(panel[: zoom * shape[0], : zoom * shape[1]], image.repeat(zoom, 0).repeat(zoom, 1))
