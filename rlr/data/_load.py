"""Any source to datasets."""

from pathlib import Path

import numpy as np
import pandas as pd

from rlr._bundled import bundled
from rlr.config._dataset_spec import DatasetSpec
from rlr.data._catalogue import catalogue
from rlr.data._dataset import Dataset


def load(spec: DatasetSpec, base: Path) -> list[Dataset]:
    """Read what `spec` names. A relative path starts at `base`."""
    if spec.bundled:
        entry = catalogue()[spec.bundled]
        path, target = bundled("datasets") / f"{entry.name}.csv", "class"
        positive, notes, source = entry.positive, entry.traps, entry.credit
    else:
        path, target = base / Path(str(spec.path)).expanduser(), str(spec.target)
        positive, notes, source = spec.positive, (), path.name
    frame = pd.read_csv(path, dtype={target: str}, float_precision="round_trip")
    labels = frame.pop(target)
    frame = frame.drop(columns=list(spec.drop))
    classes = sorted(set(labels), key=lambda label: (label == positive, label))
    categories: list[tuple[str, ...] | None] = []
    for name in frame:
        if pd.api.types.is_numeric_dtype(frame[name]):
            categories.append(None)
        else:
            codes, values = pd.factorize(frame[name], sort=True)
            frame[name] = np.where(codes < 0, np.nan, codes)
            categories.append(tuple(values))
    return [
        Dataset(
            name=spec.name or path.stem,
            X=np.ascontiguousarray(frame.to_numpy(dtype=float)),
            y=np.array([classes.index(label) for label in labels], dtype=np.intp),
            classes=tuple(classes),
            feature_names=tuple(frame),
            categories=tuple(categories),
            source=source,
            notes=notes,
        )
    ]
