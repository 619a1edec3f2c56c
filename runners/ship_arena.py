"""Copy the scores of reports/arena into configs/arena, where `baselines: arena` finds them."""

import shutil

from rlr.results.run import MANIFEST, Run
from rlr.results.writing.merge import ALL_BUT_SCORES, merge
from rlr.system.bundled import bundled


def main() -> None:
    shipped = bundled("configs") / "arena"
    run = Run(shipped.parents[1] / "reports" / "arena")
    if len(run.failures):
        raise SystemExit("Some of the arena's tasks failed. Mend them, and run it again.")
    shutil.rmtree(shipped, ignore_errors=True)
    merge([run], shipped, without=ALL_BUT_SCORES)
    manifest = Run(shipped).manifest
    provenance = [p.model_copy(update={"homes": [], "config": ""}) for p in manifest.provenance]
    manifest = manifest.model_copy(update={"provenance": provenance})
    (shipped / MANIFEST).write_bytes(manifest.to_json())


if __name__ == "__main__":
    main()
