"""The part of `make priors` that writes the two MCGSMs of the package."""

import shutil

from condenoise._utils.atomic import write_atomically
from condenoise.mcgsm.ascent import DEFAULT_PRIOR_PATH
from condenoise.mcgsm.clusters import DEFAULT_NOISY_MODEL_PATH
from condenoise.mcgsm.training import train_default_noisy_model
from study.images import load_training_split
from study.paths import find_project_root


def main() -> None:
    """Copy the prior that the reference run trained, and train the default model of noisy images on train400."""
    with write_atomically(DEFAULT_PRIOR_PATH) as temporary_path:
        shutil.copyfile(find_project_root() / "results/mcgsm/prior.npz", temporary_path)
    training_images, _ = load_training_split("paper")
    with write_atomically(DEFAULT_NOISY_MODEL_PATH) as temporary_path:
        train_default_noisy_model(training_images).save(temporary_path)


if __name__ == "__main__":
    main()
