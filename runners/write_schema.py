"""Write configs/rlr.schema.json. Run it after changing the config's keys."""

import json

from rlr.core.spec import Spec
from rlr.system.bundled import bundled

if __name__ == "__main__":
    schema = json.dumps(Spec.model_json_schema(), indent=1)
    (bundled("configs") / "rlr.schema.json").write_text(schema + "\n", encoding="utf-8")
