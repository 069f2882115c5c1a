"""The synthetic wordings in `wordings/`. In each, `{}` stands for a finding."""

from pathlib import Path

FOLDER = Path(__file__).with_name("wordings")


def wordings(file: Path) -> list[str]:
    lines = file.read_text(encoding="utf-8").splitlines()
    return list(dict.fromkeys(line for line in lines if "{}" in line and not line.startswith("#")))
