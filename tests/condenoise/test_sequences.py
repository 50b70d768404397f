"""Strings, and lists of sequences, as the input of `denoise`."""

import numpy as np
import pytest

from condenoise import Gaussian, Symmetric, denoise
from condenoise.discrete import Dude
from condenoise.pretrained import adapted_cude

SUBSTITUTIONS = Symmetric(0.02, levels="ACGT")
RUNS = ["aaaaaaaabbbbbbbb"] * 20
FLIPS = Symmetric(0.1)


@pytest.fixture(autouse=True)
def shorten_training(monkeypatch):
    monkeypatch.setitem(adapted_cude.MAX_STEP_COUNTS, 1, 256)


def simulate_reads(genome_length=200, read_count=500, read_length=60):
    rng = np.random.default_rng(0)
    genome = rng.choice(np.frombuffer(b"ACGT", np.uint8), genome_length)
    clean = genome[rng.integers(genome_length - read_length, size=(read_count, 1)) + np.arange(read_length)]
    return clean, SUBSTITUTIONS.corrupt(clean)


def convert_to_strings(rows):
    return [row.tobytes().decode() for row in rows]


@pytest.mark.parametrize(("method", "max_error_ratio"), [("auto", 0.5), ("dude", 0.7)])
def test_dna_reads_are_repaired(method, max_error_ratio):
    clean, noisy = simulate_reads()
    reads = denoise(convert_to_strings(noisy), SUBSTITUTIONS, method=method)
    estimate = np.array([np.frombuffer(read.encode(), np.uint8) for read in reads])
    assert (estimate != clean).sum() < max_error_ratio * (noisy != clean).sum()
    np.testing.assert_array_equal(denoise(list(noisy), SUBSTITUTIONS, method=method), estimate, strict=True)


def test_the_default_method_repairs_reads_at_a_low_coverage():
    clean, noisy = simulate_reads(genome_length=1000)
    assert (denoise(list(noisy), SUBSTITUTIONS) != clean).sum() < (noisy != clean).sum() / 2


def test_the_result_is_that_of_the_estimator():
    reads = convert_to_strings(simulate_reads()[1])
    assert denoise(reads, SUBSTITUTIONS, method="dude") == Dude(SUBSTITUTIONS).fit(reads).denoise(reads)


@pytest.mark.parametrize("noise", [FLIPS, None])
def test_the_default_method_is_no_worse_than_counts_on_markov_chains(noise):
    clean = np.cumsum(np.random.default_rng(0).random((100, 200)) < 0.02, axis=1) % 2
    noisy = list(FLIPS.corrupt(clean))
    error_count = (denoise(noisy, noise) != clean).sum()
    assert error_count <= (denoise(noisy, FLIPS, method="dude") != clean).sum() < 0.03 * clean.size


@pytest.mark.parametrize("method", ["auto", "dude"])
def test_no_context_crosses_items(method):
    items = ["a" * 30, "b", "a" * 30] * 20 + ["b" * 30] * 20
    assert denoise(items, FLIPS, method=method, k=2) == items
    assert denoise(["a" * 30 + "b" + "a" * 30, *items], FLIPS, method=method, k=2)[0] == "a" * 61


def test_the_type_of_the_result_follows_the_input():
    options = {"method": "dude", "k": 1}
    assert denoise("a" * 50 + "b" + "a" * 50 + "b" * 50, FLIPS, **options) == "a" * 101 + "b" * 50
    assert denoise([*RUNS, "", "aabaa"], FLIPS, **options) == [*RUNS, "", "aaaaa"]
    ragged = denoise([np.zeros(70, np.int8), np.ones(30, np.int8)], FLIPS, **options)
    assert [(item.shape, item.dtype) for item in ragged] == [((70,), np.int8), ((30,), np.int8)]
    assert [len(item) for item in denoise([[0] * 70, [1] * 30], FLIPS, **options)] == [70, 30]
    out = np.empty((2, 40), int)
    assert denoise([np.zeros(40, int), np.ones(40, int)], FLIPS, out=out, **options) is out
    assert out.sum(axis=1).tolist() == [0, 40]


def test_nested_lists_of_one_length_are_an_image():
    image = FLIPS.corrupt(np.tri(32, dtype=int))
    np.testing.assert_array_equal(denoise(image.tolist(), FLIPS, method="dude"), denoise(image, FLIPS, method="dude"))


def test_invalid_symbols_are_returned_unchanged():
    reads = [*RUNS, "aabaaNaaaa"]
    mask = [[character == "N" for character in read] for read in reads]
    assert denoise(reads, Symmetric(0.1, "ab"), mask=mask, method="dude", k=1) == [*RUNS, "aaaaaNaaaa"]
    rows = np.repeat([[0.0, 1.0]] * 10, 8, axis=1)
    rows[0, 3], rows[1, 3] = np.nan, 7
    estimate = denoise(list(np.ma.masked_equal(rows, 7)), FLIPS, method="dude", k=1)
    np.testing.assert_array_equal(estimate.data, rows)
    np.testing.assert_array_equal(estimate.mask, rows == 7)


@pytest.mark.parametrize(
    ("sequences", "noise", "options", "message"),
    [
        (["ACGT", "ACNT"], SUBSTITUTIONS, {}, "'N' is not among the levels 'ACGT'"),
        (["ACGT", np.zeros(4)], SUBSTITUTIONS, {}, "mix strings and arrays"),
        (RUNS, FLIPS, {"method": "imsm"}, "choose from auto, dude, neural_dude, cude"),
        ("photo.png", None, {}, "files.read"),
        (RUNS, FLIPS, {"channel_axis": 0}, "no channels"),
        (RUNS, FLIPS, {"mask": [[False] * 16] * 2}, "mask has 2 items"),
        (RUNS, FLIPS, {"out": np.empty((20, 16))}, "out needs arrays"),
        (list(np.eye(4)), Gaussian(1), {}, "not a sequence"),
    ],
)
def test_bad_input_is_refused(sequences, noise, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        denoise(sequences, noise, **options)
