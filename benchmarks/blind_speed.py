"""The time of `denoise` with no noise given, beside that of `bm3d`, on images of 512² pixels."""

from functools import partial

import bm3d

from benchmarks.measurement import WARM_UP_SIZE, save_benchmark, time_call
from condenoise import Gaussian, denoise
from study import images

PHOTO_STRIDE = 8  # every eighth image of CC15 is timed
PHOTO_SIGMA = 20  # `bm3d` needs one; its time hardly depends on it
WHITE_NOISE = Gaussian(25)


def main() -> None:
    cases = [
        ("real, color", name, images.load_pair("cc15", name)[0], partial(bm3d.bm3d_rgb, sigma_psd=PHOTO_SIGMA))
        for name in images.list_pairs("cc15")[::PHOTO_STRIDE]
    ]
    gray_baseline = partial(bm3d.bm3d, sigma_psd=WHITE_NOISE.sigma)
    cases += [
        ("white, gray", name, WHITE_NOISE.corrupt(images.load_image(name)), gray_baseline)
        for name in ("camera", "moon")
    ]
    rows = []
    for noise, name, noisy, baseline in cases:
        run_default = partial(denoise, channel_axis=-1 if noisy.ndim == 3 else None)
        for method in (run_default, baseline):
            method(noisy[:WARM_UP_SIZE, :WARM_UP_SIZE])
        _, seconds = time_call(partial(run_default, noisy))
        _, baseline_seconds = time_call(partial(baseline, noisy), repeat_count=1)
        times = {"seconds": seconds, "bm3d's seconds": baseline_seconds, "times faster": baseline_seconds / seconds}
        rows.append({"noise": noise, "image": name, **times})
    save_benchmark("blind_speed", rows)


if __name__ == "__main__":
    main()
