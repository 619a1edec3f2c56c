"""All that is known of the saved models of earlier releases.

To change the attributes of a tagged class, append a migration here, which raises its version.
"""

import io
import json
import zipfile
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from rlr.core.choosing.adjustment import Adjustment
from rlr.core.choosing.final import Predictor
from rlr.core.fitting.outputs import Member
from rlr.core.fitting.preprocessing import SeenCategories
from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array
from rlr.data.schema import Schema
from rlr.messages.errors import InputError
from rlr.results.migrate import PAPERS_AUCS
from rlr.results.native_structures import parts_of
from rlr.results.tags import ROLES, TAGS, WRAPPERS, is_retired, tag_of, tag_of_object

State = dict[str, Any]
Migration = Callable[[State], State]


def adding(**defaults: Any) -> Migration:
    return lambda state: defaults | state


_UNSCALED = adding(centre_=0.0, spread_=1.0)
# By tag. The first takes the attributes of version 1 to those of version 2, and so on.
MIGRATIONS: dict[str, tuple[Migration, ...]] = {
    **{f"{alias}.{role}": (_UNSCALED,) for alias in WRAPPERS for role in ROLES},
    **{f"knn.{role}": (_UNSCALED, adding(weighted_=None)) for role in ROLES},
    "rlr.classifier": (adding(calibration_=np.ones(3)),),
    "boosting.regressor": (_UNSCALED,),
    "ridge.regressor": (adding(loss="squared_error"),),
    "encoder": (adding(text_=None, as_frame=False, seen_=(), stand_ins_={}),),
    "seen_categories": (adding(text_=None, stand_ins_={}),),
}


def _migrations(tag: str) -> tuple[Migration, ...]:
    if "energy" not in tag:
        return MIGRATIONS.get(tag, ())
    # Imported late, so that other models do not wait for Energy RLR's code.
    from rlr.results.energy_migration import ENERGY_MIGRATIONS

    return ENERGY_MIGRATIONS.get(tag, ())


def version_of(tag: str) -> int:
    return 1 + len(_migrations(tag))


def migrated_state(tag: str, version: int, state: State) -> State:
    """The tagged objects within the state have been migrated already."""
    if version > version_of(tag) and not is_retired(tag):
        raise InputError(f'it holds version {version} of "{tag}", which is newer. Upgrade rlr.')
    for migrate in _migrations(tag)[version - 1 :]:
        state = migrate(state)
    return state


def migrated_card(stored: State) -> State:
    if stored["rlr_model_format"] >= 3:
        return stored
    for feature in stored["columns"]["features"]:
        numeric = "date" if feature.get("date_part") else "number"
        implied = numeric if feature.get("categories") is None else "category"
        feature["column_type"] = feature.get("column_type") or implied
    # Format 1 has only what ranks the rows. And the made-up rows were drawn from real cells.
    answers = stored.get("probe_answers") or {"ranking": stored["probe_outputs"]}
    return stored | {"probe_answers": answers, "holds_rows": True}


def metrics_named(names: Collection[str]) -> list[Metric]:
    """Older files have only their metrics' names. The paper's protocol shows by its second AUC."""
    known = METRICS | {metric.name: metric for metric in PAPERS_AUCS if "auc_scores" in names}
    return [known[name] for name in names if name in known]


def migrated_payload(payload: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Format 1 is one skops file or pickle, which names our classes by their paths of that time."""
    if "predictor.pickle" in payload:
        return {"others.pickle": payload["predictor.pickle"]}
    if "predictor.skops" not in payload:
        return payload

    def moved(node: State) -> State:
        if tag := tag_of(f"{node.get('__module__')}.{node.get('__class__')}"):
            node["__module__"], _, node["__class__"] = TAGS[tag].rpartition(".")
        return node

    source, buffer = io.BytesIO(payload["predictor.skops"]), io.BytesIO()
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=moved)).encode()
            new.writestr(name, content)
    return {"others.skops": buffer.getvalue()}


def excuse_scores(predictor: Predictor) -> None:
    """Let a model of format 1 or 2 answer without scores that fail, unless it decides by them."""
    if predictor.adjustment.calibrator is None and predictor.adjustment.threshold is None:
        for member in predictor.own_members:
            vars(member)["needs_scores"] = False


def mend(predictor: Predictor, schema: Schema, probe_rows: Array) -> None:
    """Correct in place what a model of format 1 or 2 answered wrongly, or else refuse it."""
    for part in parts_of(predictor):
        if isinstance(part, Adjustment) and (
            part.cuts_decisions or (part.calibrator and part.calibrator.estimator.are_decisions)
        ):
            # Format 1 gave such a calibration or threshold the mean of a bag's probabilities.
            vars(part)["reads_decisions"] = True
        if isinstance(part, SeenCategories):
            part.stand_ins_ = _commonest_categories(part, schema, probe_rows)
        if isinstance(part, Member) and (fault := _fault_of(part.estimator, schema)):
            raise InputError(
                f"an earlier release saved it with a fault: {fault}. Run the study and `rlr fit` "
                "again."
            )


def _commonest_categories(part: SeenCategories, schema: Schema, probe_rows: Array) -> dict:
    """An unseen category got the effect of a missing value. It gets the commonest one's instead."""
    columns = [
        pair for pair in zip(schema.features, probe_rows.T, strict=True) if pair[0].categories
    ]
    found: dict[Any, str] = {}
    for (feature, codes), (at, seen) in zip(columns, part.categories_.items(), strict=False):
        if seen and not feature.is_complete:
            counts = {
                name: (codes == code).sum() for code, name in enumerate(feature.categories or ())
            }
            found[at] = max(seen, key=counts.__getitem__)
    return found


def _fault_of(estimator: Any, schema: Schema) -> str:
    alias = (tag_of_object(estimator) or "").partition(".")[0]
    state = getattr(estimator, "__dict__", {})
    params = state.get("params", {}) if alias in WRAPPERS else state
    loss = str(params.get("objective") or params.get("loss"))
    directions = ("monotone", "monotone_constraints", "monotonic_cst")
    is_monotone = any(params.get(name) is not None for name in directions)
    if alias in ("xgboost", "boosting") and is_monotone and ("absolute" in loss or "quant" in loss):
        return f'under the loss "{loss}" it does not keep to "monotone"'
    by_class, classes = params.get("class_weight"), schema.classes
    for key in by_class if isinstance(by_class, dict) else ():
        if str(key) in classes and classes.index(str(key)) != key:
            return f'"class_weight" gave the weight of the label {key} to another class'
    return ""
