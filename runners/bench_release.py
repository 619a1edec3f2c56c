"""The paper's study beside the last release: from nothing, unchanged, and its report alone."""

import compileall
import tempfile
from pathlib import Path

from measuring import RELEASE, ROOT, begin, rlr_command, unpack_release, verdict


def main(scratch: Path) -> None:
    quick = begin()
    folders = {unpack_release(scratch): scratch / "before", ROOT: scratch / "now"}
    for source in folders:
        compileall.compile_dir(source / "rlr", quiet=1)
    run = ("run", "starter" if quick else "paper", "--out")
    for what, command, turns in [
        ("rlr run, from nothing", (*run[:2], "--fresh", "--out"), 3),
        ("rlr run, with nothing changed", run, 5),
        ("rlr report", ("report",), 5),
    ]:
        # In turns, so that both meet the same load.
        costs = [
            [rlr_command(*command, out, source=source).seconds for source, out in folders.items()]
            for _ in range(1 if quick else turns)
        ]
        before, now = map(min, zip(*costs, strict=True))
        print(f"{what}, least seconds: {before:.2f} at {RELEASE}, {now:.2f} now")
        verdict(f"times as fast as {RELEASE}", before / now, at_least=1)
    size = sum(path.stat().st_size for path in folders[ROOT].rglob("*") if path.is_file())
    verdict("megabytes in the folder, cache included", size / 1e6, at_most=100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
