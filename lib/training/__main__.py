"""Trains each shipped network and writes it into the package as an ONNX file. An interrupted run resumes."""

import argparse
from pathlib import Path

import joblib
import pooch

from condenoise.pretrained import features, gray_network, symbol_features
from condenoise.pretrained.runtime import get_weights_path
from training import continuous, gray, symbols
from training.backend import has_gpu
from training.export import export_network, import_weights
from training.loop import train
from training.network import UNet
from training.photographs import fetch_photographs
from training.tiles import build_tiles

NETWORK_CONFIGS = {  # the architecture, the factory of the task, and the default duration in minutes
    "symbols": (symbols.ARCHITECTURE, symbols.create_task, 30),
    "gray": (gray.ARCHITECTURE, gray.create_task, 120),
    "continuous": (continuous.ARCHITECTURE, continuous.create_cpu_task, 720),
}
if has_gpu():
    NETWORK_CONFIGS["continuous"] = continuous.ARCHITECTURE, continuous.create_task, 25
CHECKPOINT_DIRECTORY = Path(__file__).parents[2] / "build" / "priors"


def main() -> None:
    """Train and export the networks that the command line selects."""
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--only", choices=list(NETWORK_CONFIGS), help="train this network alone")
    parser.add_argument("--minutes", type=float, help="the duration for each network, over all runs")
    parser.add_argument(
        "--photographs", type=Path, default=pooch.os_cache("condenoise") / "photographs", help="download directory"
    )
    parser.add_argument("--fine-tune", action="store_true", help="start from the shipped weights")
    arguments = parser.parse_args()

    tiles = build_tiles(fetch_photographs(arguments.photographs))
    feature_modules = features, gray_network, symbol_features
    source_paths = [*sorted(Path(__file__).parent.glob("*.py")), *(module.__file__ for module in feature_modules)]
    source_hash = joblib.hash([Path(str(path)).read_bytes() for path in source_paths])
    for name in [arguments.only] if arguments.only else NETWORK_CONFIGS:
        architecture, create_task, default_minutes = NETWORK_CONFIGS[name]
        network = UNet(architecture, "mixed_bfloat16" if has_gpu() else "float32")
        if arguments.fine_tune:
            import_weights(network, get_weights_path(name))
        checkpoint_path = CHECKPOINT_DIRECTORY / f"{name}-{joblib.hash((source_hash, network.get_weights()))}.npz"
        duration = 60 * (arguments.minutes or default_minutes)
        for progress in train(network, create_task(tiles), duration, checkpoint_path):
            print(f"{name}: step {progress.step}, {progress.seconds / 60:.1f} min, loss {progress.losses.mean():.4f}")
        export_network(network, get_weights_path(name))


if __name__ == "__main__":
    main()
