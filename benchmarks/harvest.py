"""How close a build by type comes to the rate that the limits allow, against the local stand-in."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectkg.jobs import Report, Table
from aspectkg_cli.following import print_report
from tests.fake_web import FakeWeb
from tests.support import run_json


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls-per-minute", type=float, default=200)
    parser.add_argument("--top", type=int, default=15)
    options = parser.parse_args()
    with (
        FakeWeb(real=True, calls_per_minute=options.calls_per_minute, members=100_000) as web,
        TemporaryDirectory() as folder,
    ):
        Path(folder, "types.toml").write_text(f"[Topic]\nP31 = {web.type.statements['P31']}")
        where = {"cwd": folder, **web.environment(download_timeout=60)}
        job = run_json("build", "--types-file", "types.toml", "--top", options.top, **where)
        calls = [request for request in web.requests if request.service in ("action", "rest")]
        rate = 60 * (len(calls) - 1) / (web.requests[-1].time - calls[0].time)
        downloads = web.count("media")
        run_json("build", "--refresh", **where)
        row = {
            "entities": job["counts"]["added"],
            "API calls": len(calls),
            "downloads": downloads,
            "calls a minute": rate,
            "share of the limit": rate / options.calls_per_minute,
            "violations": len(web.violations),
            "refresh: calls": web.count("action") + web.count("rest") - len(calls),
            "refresh: downloads": web.count("media") - downloads,
        }
        best = run_json("search", "a camera", "--limit", 3, **where)["images"]
    notes = [f'"a camera": {image["caption"]}' for image in best]
    print_report(Report(tables=[Table(title="A type of 100,000 members", rows=[row])], notes=notes))


if __name__ == "__main__":
    main()
