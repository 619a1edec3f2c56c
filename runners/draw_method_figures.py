"""Draw the figures of docs/method.md."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from sklearn.preprocessing import scale

from rlr import EnergyRLRClassifier, RLRClassifier
from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec
from rlr.render.canvas import Canvas, export, style
from rlr.render.looks import colour

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "figures"


def scatter(panel: Axes, X: np.ndarray, y: np.ndarray, size: float) -> None:
    for k, marker in enumerate("o^"):
        across, up = X[y == k].T
        panel.scatter(across, up, color=colour(k), marker=marker, s=size, label=f"class {k}")


def discriminant() -> Canvas:
    X = np.array([[1, 1], [1, 3], [2, 1], [3, 0], [3, 1], [3, 2], [4, 1], [2, 3]])
    canvas = Canvas((4.2, 3), layout="constrained")
    panel = canvas.subplots()
    scatter(panel, X, np.repeat([0, 1], 4), 40)
    panel.axline((0, 5), slope=-1.43, color="black", linewidth=1, label="g = 0")
    panel.scatter([2], [2.5], color="black", marker="x", label="g = 0.36")
    panel.set(xlim=(0.5, 4.5), ylim=(-0.5, 3.7), xlabel="x₁", ylabel="x₂")
    panel.legend(loc="upper right")
    return canvas


def penalty() -> Canvas:
    [moons] = load(DatasetSpec(bundled="moons"), Path())
    X, c = scale(moons.X), 8
    across, up = np.meshgrid(*[np.linspace(-2.6, 2.6, 200)] * 2)
    mesh = np.column_stack([across.ravel(), up.ravel()])
    models: list[list[RLRClassifier | EnergyRLRClassifier]] = [
        [RLRClassifier(c=c, lam=lam) for lam in (0.001, 0.03, 1)],
        [EnergyRLRClassifier(c=c, lam=lam) for lam in (1e-6, 1e-4, 1e-2)],
    ]
    canvas = Canvas((7.5, 4.6), layout="constrained")
    grid = canvas.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []})
    for row, panels in zip(models, grid, strict=True):
        panels[0].set_ylabel(type(row[0]).__name__)
        for model, panel in zip(row, panels, strict=True):
            p = model.fit(X, moons.y).predict_proba(mesh)[:, 1].reshape(across.shape)
            shading = panel.contourf(across, up, p, np.linspace(0, 1, 12), cmap="RdBu_r", alpha=0.5)
            panel.contour(across, up, p, [0.5], colors="black", linewidths=0.8)
            scatter(panel, X, moons.y, 5)
            panel.set_title(f"λ = {model.lam:g}")
    canvas.colorbar(shading, ax=grid, label="σ(u)", ticks=[0, 0.5, 1], shrink=0.6)
    return canvas


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with style():
        for draw in (discriminant, penalty):
            (FOLDER / f"{draw.__name__}.png").write_bytes(export(draw()).png)
