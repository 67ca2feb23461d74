"""The sample: short articles written for this project, with photographs from scikit-image."""

import re
import shutil
from pathlib import Path

from skimage import data_dir


def write_sample(folder: Path) -> Path:
    """Puts the records and their photographs in a folder, and returns the records file."""
    folder.mkdir(parents=True, exist_ok=True)
    records = Path(shutil.copy(Path(__file__).with_name("sample.jsonl"), folder))
    for name in re.findall(r'"path": "([^"]+)"', records.read_text(encoding="utf-8")):
        shutil.copy(Path(data_dir, name), folder)
    return records
