"""Each way of keeping each store, as a function of pytest's `request` that yields an empty one."""

import os

from aspectkg.blobs import BlobStore


def use_s3(seaweed, monkeypatch):
    """Points the S3 client at this server alone, whatever the developer's shell has set."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in seaweed.environment().items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)


def folder(request):
    yield BlobStore.at(str(request.getfixturevalue("tmp_path") / "blobs"))


def s3(request):
    seaweed = request.getfixturevalue("seaweed")
    use_s3(seaweed, request.getfixturevalue("monkeypatch"))
    yield BlobStore.at(seaweed.new_prefix())


BLOBS = [folder, s3]
