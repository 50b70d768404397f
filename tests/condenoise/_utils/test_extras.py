"""The plain install, simulated by subprocesses in which TensorFlow and Keras cannot be imported."""

import subprocess
import sys

import numpy as np
import pytest

from condenoise import Symmetric

INSTALL_MESSAGE = 'needs TensorFlow and Keras: run pip install ".[papers]" in a clone of condenoise'
TENSORFLOW_METHODS = ["neural_dude", "cude", "iterated_cude", "mcgsm"]


def run_without_modules(script, module_names=("tensorflow", "keras")):
    preamble = f"import sys; sys.modules.update(dict.fromkeys({module_names!r}))\n"
    return subprocess.run([sys.executable, "-c", preamble + script], capture_output=True, text=True)


@pytest.mark.parametrize("module_names", [("tensorflow", "keras"), ("tensorflow",), ("keras",)])
def test_denoise_reports_the_missing_extra_before_estimating_noise(module_names):
    script = f"""
from condenoise import api, execution

del execution.estimate_channel_noise  # raises AttributeError if the import moves
for method in {TENSORFLOW_METHODS}:
    try:
        api.denoise([[0, 1], [1, 0]], method=method)
    except ModuleNotFoundError as error:
        print(error)
"""
    process = run_without_modules(script, module_names)
    assert process.stdout.splitlines() == [f"the method {method} {INSTALL_MESSAGE}" for method in TENSORFLOW_METHODS]


def test_importing_a_keras_model_reports_the_missing_extra():
    process = run_without_modules("import condenoise.discrete.cude")
    assert process.stderr.splitlines()[-1] == f"ModuleNotFoundError: this module {INSTALL_MESSAGE}"


def test_command_prints_one_line_for_a_whole_directory(tmp_path):
    (tmp_path / "in").mkdir()
    for seed in range(2):
        np.save(tmp_path / f"in/{seed}.npy", Symmetric(0.1).corrupt(np.arange(200) // 50, seed))
    arguments = ["denoise", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--method", "cude"]
    process = run_without_modules(f"from condenoise.cli import main; sys.exit(main({arguments}))")
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr == f"condenoise: the method cude {INSTALL_MESSAGE}\n"
    assert not (tmp_path / "out").exists()


def test_widget_shows_one_line():
    script = """
from html import unescape
from condenoise.widget import DenoiserWidget

widget = DenoiserWidget()
widget.method.value = "mcgsm"
widget.run.click()
print(unescape(widget.status.value))
"""
    process = run_without_modules(script)
    assert process.stdout.partition("</b> ")[2] == f"the method mcgsm {INSTALL_MESSAGE}\n"


def test_other_methods_work_without_the_extra():
    script = """
import numpy as np
from condenoise import Gaussian, SaltPepper, Symmetric, denoise

ramp = np.add.outer(np.arange(64.0), np.arange(64.0))
labels = ramp // 32
for method, clean, noise in [
    ("auto", ramp, Gaussian(10)),
    ("auto", ramp, SaltPepper(0.2)),
    ("auto", labels, Symmetric(0.2)),
    ("dude", labels, Symmetric(0.1)),
    ("imsm", ramp, SaltPepper(0.2)),
    ("ksvd", ramp, Gaussian(10)),
]:
    noisy = noise.corrupt(clean)
    assert np.mean((denoise(noisy, noise, method=method) - clean) ** 2) < np.mean((noisy - clean) ** 2), method
"""
    process = run_without_modules(script)
    assert (process.returncode, process.stderr) == (0, "")
