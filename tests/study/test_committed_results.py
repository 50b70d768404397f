"""The committed results meet the study's targets, and the docs and the package agree with them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from condenoise.mcgsm.ascent import Prior
from study import images, report

ROOT = Path(__file__).parents[2]


def load_result(name):
    return pd.read_csv(ROOT / "results" / f"{name}.csv")


def compute_differences(name, method):
    return load_result(name).query("method == @method").eval("psnr - paper_psnr")


@pytest.mark.parametrize(
    ("name", "keys", "row_count"),
    [
        ("cude/sweep", "image noise rate method k", 1920),
        ("cude/table1", "image noise rate method", 48),
        ("cude/fig3", "stage", 5),
        ("mcgsm/table1", "image sigma method", 32),
        ("mcgsm/adaptation", "image sigma variant", 36),
    ],
)
def test_one_row_for_each_combination(name, keys, row_count):
    table = load_result(name)
    keys = keys.split()
    assert list(table)[: len(keys)] == keys
    assert len(table) == len(table.drop_duplicates(keys)) == table[keys].nunique().prod() == row_count
    assert np.isfinite(table.psnr).all()


def test_dude_matches_the_paper():
    assert (compute_differences("cude/table1", "dude").abs() <= 0.3).sum() >= 15


@pytest.mark.parametrize(
    ("name", "method", "min_difference", "min_mean_difference"),
    [("cude/table1", "cude", -0.3, 0), ("cude/table1", "neural_dude", -0.7, -0.2), ("mcgsm/table1", "mcgsm", -0.3, 0)],
)
def test_table1_psnr_is_reproduced(name, method, min_difference, min_mean_difference):
    assert (compute_differences(name, method) >= min_difference).all()
    assert compute_differences(name, method).mean() >= min_mean_difference


def test_fig3_psnr_is_reproduced():
    psnr = load_result("cude/fig3").set_index("stage").psnr
    assert psnr.imsm == pytest.approx(25.6, abs=0.3)
    assert psnr.cude_k1 >= 23.6
    assert psnr.iterated_cude >= 29.9


def test_cude_is_within_5_percent_of_the_markov_optimum():
    rows = load_result("cude/markov").query("method == 'cude'")
    assert rows.groupby(["training", "seed"]).error_ratio.min().max() <= 1.05


def test_ksvd_mean_psnr_exceeds_30_db():
    assert load_result("mcgsm/table1").query("method == 'ksvd'").psnr.mean() >= 30


def test_clusters_gain_1_db_on_barbara():
    barbara = load_result("mcgsm/adaptation").query("image == 'barbara'").set_index("variant").psnr
    assert barbara.clusters >= barbara.generic + 1


def test_default_methods_outperform_the_papers_and_the_baselines():
    assert load_result("beyond/gaussian").query("step == 'default'").psnr.mean() >= 30.5
    assert load_result("beyond/color").eval("joint - channelwise").mean() >= 1
    sigmas = load_result("benchmarks/sigmas").groupby("method").psnr.mean()
    assert sigmas.condenoise >= sigmas.bm3d + 0.4
    over_fsr = load_result("beyond/over_fsr").set_index("rate")
    assert over_fsr.loc[0.5, "median lead (dB)"] >= 1
    assert (over_fsr["min lead (dB)"] > 0).all()


def test_real_noise_is_reduced_in_every_set_and_stacks_gain():
    gains = load_result("beyond/real_noise").eval("gain = psnr - noisy_psnr").groupby("test_set").gain
    assert (gains.mean() > 3).all()
    assert gains.min().cc15 >= 0
    stacks = load_result("beyond/stacks").eval("gain = psnr - single_psnr").groupby("kind").gain
    assert stacks.mean().static >= 2.5
    assert stacks.mean().moving >= 0.7


def test_default_prior_matches_the_trained_prior():
    """Not byte for byte, since `make reproduce` on another machine trains slightly different weights."""
    default = Prior.load()
    trained = Prior.load(ROOT / "results/mcgsm/prior.npz")
    camera = images.load_image("camera")
    assert default.model.bits_per_pixel(camera) == pytest.approx(trained.model.bits_per_pixel(camera), abs=0.02)
    np.testing.assert_array_equal(default.sigmas, trained.sigmas)
    np.testing.assert_allclose(
        default.step_sizes * default.step_counts, trained.step_sizes * trained.step_counts, rtol=0.3
    )


@pytest.mark.parametrize("page", report.list_pages(ROOT), ids=lambda page: page.name)
def test_docs_are_current_and_their_links_and_examples_work(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert report.fill_tables(text, ROOT) == text, "run python -m study.report"
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
