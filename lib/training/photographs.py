"""The training photographs. They are downloaded by pinned URL, and each must have the SHA-256 in photographs.tsv."""

import csv
from pathlib import Path

import pooch

BASE_URL = "https://raw.githubusercontent.com/imazen/codec-corpus/370c70db1afef36792b0234814801e5d9a0968b4/"
REGISTRY_PATH = Path(__file__).with_name("photographs.tsv")


def fetch_photographs(directory: Path, base_url: str = BASE_URL, registry_path: Path = REGISTRY_PATH) -> list[Path]:
    """Return the path of each photograph under `directory`, after downloading those that are absent or differ."""
    with registry_path.open(encoding="utf-8", newline="") as file:
        registry = {row["path"]: f"sha256:{row['sha256']}" for row in csv.DictReader(file, delimiter="\t")}
    store = pooch.create(path=directory, base_url=base_url, registry=registry, retry_if_failed=2)
    return [Path(store.fetch(name)) for name in registry]
