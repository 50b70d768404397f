"""`make bench`: runs the named benchmarks, or those of speed and memory, each in a new process."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence

SPEED_MODULES = ("blind_speed", "formats", "scale", "interfaces", "thesis", "training")
QUALITY_MODULES = ("gaussian", "impulses", "bundled_images", "real_noise", "stacks")  # the baselines on whole test sets
MODULES_BY_NAME = {  # the names that `make bench ONLY=` takes
    "speed": SPEED_MODULES,
    "quality": QUALITY_MODULES,
    **{module: (module,) for module in SPEED_MODULES + QUALITY_MODULES},
    "grain": ("gaussian",),  # this and the next are the names in version 0.1.0
    "others": ("bundled_images",),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("names", nargs="*", choices=MODULES_BY_NAME, metavar="ONLY")
    for name in parser.parse_args(argv).names or ["speed"]:
        for module in MODULES_BY_NAME[name]:
            start_time = time.monotonic()
            if exit_status := subprocess.call([sys.executable, "-m", f"benchmarks.{module}"]):
                sys.exit(exit_status)
            print(f"{module} took {time.monotonic() - start_time:.0f} s", flush=True)


if __name__ == "__main__":
    main()
