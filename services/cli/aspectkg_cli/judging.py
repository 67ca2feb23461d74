"""Exports a judging sheet, and scores the raters' copies of it."""

from collections.abc import Sequence
from pathlib import Path

from aspectkg.formats.judging import KEY_FILE, RATERS_FOLDER, export_sheet
from aspectkg.formats.ratings import read_sheets
from aspectkg.graph import Graph
from aspectkg_cli.following import print_report
from aspectkg_cli.output import count, plain, print_json, say


def export(graph: Graph, folder: Path, seed: int, as_json: bool) -> None:
    key = export_sheet(graph, folder, seed=seed)
    raters, key_file = folder / RATERS_FOLDER, folder / KEY_FILE
    for image_id, reason in key.left_out.items():
        say(f"Left out the image {image_id}: {reason}")
    if as_json:
        print_json(
            {
                "raters": str(raters),
                "key": str(key_file),
                "seed": seed,
                "entities": len(key.samples),
                "rows": len(key.rows),
                "left_out": key.left_out,
            }
        )
        return
    print(plain(f"Give each rater a copy of {raters}: {count(len(key.rows), 'row')} to judge."))
    print(plain(f"Keep {key_file} from them. Scoring their answers needs it."))


def score(folder: Path, sheets: Sequence[Path], as_json: bool) -> None:
    report = read_sheets(folder / KEY_FILE, sheets)
    if as_json:
        print_json(report)
    else:
        print_report(report)
