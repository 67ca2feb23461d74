import base64
import json
import os
import re
import subprocess
from pathlib import Path

import yaml

from tests.servers import need

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/aspectkg"


def output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def render(values):
    text = output(need("helm"), "template", "kg", CHART, "-f", "-", input=json.dumps(values))
    return list(filter(None, yaml.safe_load_all(text)))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def secrets_of(secret):
    return {name: base64.b64decode(value).decode() for name, value in secret["data"].items()}


def compose(profile, **variables):
    """What `docker compose config` makes of fresh secrets, and those secrets."""
    secrets = dict(line.split("=") for line in output(ROOT / "deploy/secrets.sh").split())
    command = ["--env-file", os.devnull, "--profile", profile, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], **secrets, **variables}
    return json.loads(output(need("docker-compose"), *command, cwd=ROOT, env=environment)), secrets


def image_extras():
    """The extras that each of the Dockerfile's targets installs."""
    stages = re.split(r"^FROM \S+ AS (\w+)$", (ROOT / "Dockerfile").read_text(), flags=re.M)[1:]
    installs = (re.search(r"\.whl\)\[([a-z,]+)", body) for body in stages[1::2])
    return {name: m[1].split(",") for name, m in zip(stages[::2], installs, strict=True) if m}
