"""One small model of every kind, on simulated data, and the outputs that each must reproduce.

`python -m tests.saved_models.kinds` saves those that the current format version lacks.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import kinetract as kt
from kinetract.data.archive import FORMAT_VERSION

MODEL_DIRECTORY = Path(__file__).parent


def generate_models():
    """Yield the name of each kind, a fitted model, and inputs for it."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-2, 2, (150, 2)), columns=["JAWy", "TTy"])
    Y = pd.DataFrame({"wave": np.sin(X.sum(axis=1)), "kink": np.abs(X["JAWy"] - X["TTy"] / 2)})
    Y += random.normal(0, 0.01, Y.shape)
    learners = {
        "linear": kt.Linear(),
        "radial": kt.RadialBasis(),
        "network": kt.NeuralNetwork(),
        "local": kt.LocalRegression(),
        "local-fixed": kt.LocalRegression(precision=5),
    }
    for name, learner in learners.items():
        yield name, learner.fit(X, Y), X[:4]
    yield "learned", kt.learn(X, Y), X[:4]
    varying_noise = np.random.default_rng(1).normal(0, 0.1 * np.exp(X["JAWy"]))
    yield "radial-varying-noise", kt.RadialBasis().fit(X, Y["wave"] + varying_noise), X[:4]
    yield "factors", kt.measure.ArticulatorFactors().fit(X), X[:4]
    yield "tract", kt.VocalTract(), kt.VocalTract().sample(4)
    yield "formants", kt.Formants(), kt.VocalTract().neutral[None]

    reference = kt.TongueModel.reference(landmarks=[2, 5, 8])
    contours = reference.sample(200, new_speaker=True)
    contours[:, 3, 1] += 3 * np.sin(contours[:, 5, 1] / 2)
    fitted = kt.TongueModel([2, 5, 8], mapping="rbf").fit(contours)
    landmark_points = contours[:4, [2, 5, 8]]
    yield "tongue-reference", reference, landmark_points
    yield "tongue-fitted", fitted, landmark_points
    yield "tongue-adapted", reference.adapt(contours[:20] + 5), landmark_points + 5
    yield "alignment", kt.align(contours + 5, to=contours), landmark_points
    sensors = contours[:, [8, 6, 5]]
    palate = sensors.mean(axis=0) + np.array([[10, 8], [0, 8], [-10, 8]])
    flesh = kt.tongue.FleshModel(distances=[11, 22, 34]).fit(sensors, palate=palate)
    yield "flesh", flesh, sensors[:4]


def compute_outputs(model, inputs):
    """Return every output of `model` at `inputs`, under the names in the `.npz` files."""
    outputs = {"moved": model(inputs)} if callable(model) else {}
    for method in ("predict", "jacobian", "outside", "transform"):
        if hasattr(model, method):
            outputs[method] = np.asarray(getattr(model, method)(inputs))
    if hasattr(model, "predict") and hasattr(model, "fit"):
        outputs["std"] = model.predict(inputs, return_std=True)[1]
    if isinstance(model, kt.maps.Learner):
        outputs["slope_std"] = model.jacobian(inputs, return_std=True)[1]
        outputs["rmse"] = model.summary()["rmse"].to_numpy()
    return outputs


if __name__ == "__main__":
    for name, model, inputs in generate_models():
        path = MODEL_DIRECTORY / f"format-{FORMAT_VERSION}" / f"{name}.ktm"
        if not path.exists():
            kt.save(model, path)
            inputs = np.asarray(inputs)
            np.savez(path.with_suffix(".npz"), inputs=inputs, **compute_outputs(model, inputs))
