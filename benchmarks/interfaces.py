"""Every method through the call, the command and a notebook, on bundled images. Each measurement is a new process."""

import tempfile
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
import tifffile

from benchmarks.measurement import save_benchmark
from benchmarks.processes import (
    GAUSSIAN_NOISE,
    IMPULSE_NOISE,
    SYMBOL_NOISE,
    make_noisy_image,
    measure_command,
    measure_python,
)

CASES = [
    ("auto", GAUSSIAN_NOISE),
    ("auto", IMPULSE_NOISE),
    ("auto", SYMBOL_NOISE),
    ("estimate", GAUSSIAN_NOISE),
    ("bm3d", GAUSSIAN_NOISE),
]
PAPER_CASES = [
    ("dude", SYMBOL_NOISE),
    ("neural_dude", SYMBOL_NOISE),
    ("cude", SYMBOL_NOISE),
    ("imsm", IMPULSE_NOISE),
    ("iterated_cude", IMPULSE_NOISE),
    ("mcgsm", GAUSSIAN_NOISE),
    ("ksvd", GAUSSIAN_NOISE),
]
CASES_BY_SIZE = {64: CASES + PAPER_CASES, 256: PAPER_CASES, 512: CASES}
CONDENOISE_IMPORTS = "from condenoise import denoise, estimate_noise; from condenoise.noise_text import parse_noise"
SPECIAL_CALLS = {
    "estimate": (CONDENOISE_IMPORTS, "estimate_noise(image)"),
    "bm3d": ("import bm3d", "bm3d.bm3d(image, 25)"),
}
SCRIPT_TEMPLATE = """
import time, tifffile
image = tifffile.imread("in.tif")
timestamps = [time.perf_counter()]
{imports}
for _ in range({call_count}):
    result = {call}
    timestamps.append(time.perf_counter())
"""


def format_script(method: str, noise: str, call_count: int) -> str:
    """Format a script that applies `method` to in.tif `call_count` times."""
    denoise_call = f"denoise(image, parse_noise({noise!r}), method={method!r})"
    imports, call = SPECIAL_CALLS.get(method, (CONDENOISE_IMPORTS, denoise_call))
    return SCRIPT_TEMPLATE.format(imports=imports, call=call, call_count=call_count)


def measure_interfaces(directory: Path, method: str, noise: str, image_size: int) -> dict[str, Any]:
    """Measure the seconds of `method` through each interface, and the peak memory of the command."""
    tifffile.imwrite(directory / "in.tif", make_noisy_image(noise, image_size, image_size))
    calls = measure_python(directory, "-c", format_script(method, noise, call_count=2) + "print(*timestamps)")
    cold_seconds, warm_seconds = np.diff(np.array(calls.stdout.split(), float))

    script = format_script(method, noise, call_count=1)
    if method == "bm3d":  # it has no command
        write_statement = "tifffile.imwrite('out.tif', result.clip(0, 255).astype('u1'))"
        command = measure_python(directory, "-c", script + write_statement)
    elif method == "estimate":
        command = measure_command(directory, "estimate", "in.tif")
    else:
        command = measure_command(directory, "denoise", "in.tif", "-o", "out.tif", "--noise", noise, "--method", method)

    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(script)]), directory / "in.ipynb")
    notebook = measure_python(directory, "-m", "papermill", "in.ipynb", "out.ipynb", "-k", "python3", "-l", "python")
    return {
        "image_size": image_size,
        "method": method,
        "noise": noise.split(":")[0],
        "warm call": warm_seconds,
        "cold call": cold_seconds,
        "command": command.seconds,
        "notebook": notebook.seconds,
        "command's MiB": command.peak_mib,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            measure_interfaces(Path(directory), *case, size) for size, cases in CASES_BY_SIZE.items() for case in cases
        ]
    save_benchmark("interfaces", rows)


if __name__ == "__main__":
    main()
