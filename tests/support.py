import json
import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from benchmarks.data import DATA

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set ASPECTKG_DATA to the real data")

COMMAND = [sys.executable, "-m", "aspectkg_cli"]
VIT = {"image_size": 32, "patch_size": 8, "layers": 2, "width": 32, "head_width": 16}
TEXT = {"layers": 2, "width": 16, "heads": 2}


def make_model(folder, vision=VIT, text=TEXT, resize_mode="shortest", seed=0, dimensions=24):
    """A tiny open_clip model with random weights. Returns its name as a setting."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder.mkdir(parents=True, exist_ok=True)
    config = {"embed_dim": dimensions, "vision_cfg": vision, "text_cfg": text}
    (folder / "open_clip_config.json").write_text(
        json.dumps({"model_cfg": config, "preprocess_cfg": {"resize_mode": resize_mode}})
    )
    torch.manual_seed(seed)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    return f"local-dir:{folder}"


def run(*arguments, status=0, cwd=None, **environment):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@contextmanager
def serving(folder, **environment):
    command = [*COMMAND, "serve", "--graph", str(folder), "--json"]
    command += ["--port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        try:
            ready = json.loads(process.stdout.readline())
            grpc_url = f"grpc://127.0.0.1:{ready['grpc_port']}"
            yield SimpleNamespace(
                url=ready["url"], grpc_url=grpc_url, folder=folder, process=process
            )
        finally:
            process.terminate()
