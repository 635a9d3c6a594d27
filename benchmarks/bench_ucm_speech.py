"""The baseline contrast on real data: lips, finger forces, tongue constrictions and vowels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import kinetract as kt

from .common import SETS, Result
from .ema_sessions import SESSIONS

TITLE = "The manifold test on real data"
CONTROLS = ["t", "k", "ae"]
LIP_INPUTS = {
    "2D": ["JAWx", "JAWy", "ULx", "ULy", "LLx", "LLy"],
    "vertical": ["JAWy", "ULy", "LLy"],
}
CONTEXT = ["block", "before", "after"]
SENSORS = ["TT", "TB", "TD", "JAW", "UL", "LL"]
COORDINATES = [sensor + axis for sensor in SENSORS for axis in "xy"]
MOCHA_PHONES = {"ii": "iy", "i": "ih", "e": "eh", "a": "ae", "o": "aa", "oo": "ao", "uu": "uw"}
MOCHA_PHONES |= {"@": "ah", "iy": "final iy", "aa": "long aa"}
VOWELS = ["iy", "ih", "eh", "ae", "aa", "ao", "uw"]
LABEL_DELAY_FRAMES = {"F5": 3}


@dataclass
class Constrictions:
    """The exact map from the six sensors to constriction degrees."""

    palate: np.ndarray
    output_names: list[str]
    exact = True
    input_names = COORDINATES

    def predict(self, X):
        points = np.reshape(X, (-1, 6, 2))
        tasks = kt.measure.constrictions(points[:, :3], self.palate)
        tasks["LA"] = np.linalg.norm(points[:, 4] - points[:, 5], axis=1)
        return tasks[self.output_names].to_numpy()

    def jacobian(self, X):
        steps = np.eye(12) / 2
        return np.array([(self.predict(x + steps) - self.predict(x - steps)).T for x in X])


def run_benchmarks() -> Iterator[Result]:
    yield benchmark_lip_closure()
    yield benchmark_finger_force()
    sessions = {speaker: load_phone_tokens(speaker) for speaker in SESSIONS}
    yield benchmark_tongue_constrictions(sessions)
    yield benchmark_vowels(sessions)


def format_contrasts(table: pd.DataFrame) -> dict[str, str]:
    """Format each condition's contrast, in bold if it is controlled."""
    formats = {"controlled": "**{:.2f}**", "not shown": "{:.2f}", "no verdict": "–"}
    return {row.condition: formats[row.verdict].format(row.contrast) for row in table.itertuples()}


def benchmark_lip_closure() -> Result:
    rows = []
    for speaker, tokens in pd.read_csv(SETS / "bilabials" / "tokens.csv").groupby("speaker"):
        controls = tokens[tokens["phone"].isin(CONTROLS)]
        for input_name, columns in LIP_INPUTS.items():
            exact = kt.control.SensorDistance("UL", "LL", inputs=columns)
            learned = kt.Linear().fit(tokens[columns], tokens[["aperture"]], tokens["recording"])
            for map_name, forward, within in (
                ("exact", exact, None),
                ("exact", exact, CONTEXT),
                ("learned", learned, CONTEXT),
            ):
                cases = [(tokens, CONTROLS)]
                cases += [(controls, set(CONTROLS) - {phone}) for phone in CONTROLS]
                table = pd.concat(
                    kt.uncontrolled_manifold(forward, X, "phone", baseline=baseline, within=within)
                    for X, baseline in cases
                )
                is_bilabial = ~table["condition"].isin(CONTROLS)
                rows.append(
                    {"speaker": speaker, "inputs": input_name, "map": map_name}
                    | {"context": "removed" if within else "kept"}
                    | format_contrasts(table)
                    | {"target met": ((table["verdict"] == "controlled") == is_bilabial).all()}
                )
    return Result(
        "Lip closure",
        "`bilabials`, with lip aperture as the task and the jaw and lips as inputs. Cells are "
        "contrasts, in bold if controlled: /b m p/ against /t k ae/, and each of these against the "
        "other two. The target is that exactly /b m p/ are controlled. The context is the block "
        "and both neighbouring phones. The learned map is `Linear`. The default least effect was "
        "chosen with these three speakers in view, so they are not an independent check of it.",
        pd.DataFrame(rows),
    )


def benchmark_finger_force() -> Result:
    tokens = pd.read_csv(SETS / "finger-force" / "tokens.csv")
    total = kt.control.WeightedSum(["index", "middle", "ring", "little"])
    baseline = ["up25", "up50", "down25", "down50"]
    table = kt.uncontrolled_manifold(total, tokens, "phase", "cycle", baseline=baseline)
    unpaired = kt.uncontrolled_manifold(total, tokens, "phase", "cycle").set_index("condition")
    table["without a baseline"] = table["condition"].map(unpaired["verdict"])
    columns = ["condition", "tokens", "contrast", "contrast_low", "contrast_high", "p_adjusted"]
    return Result(
        "Total finger force",
        "`finger-force`: 19 cycles of four fingers, with their sum as the task. The baseline is "
        "the phases at 25% and 50% of the rise and of the fall, where the force changes fast. "
        "`down00` is the force peak and `up00` the trough. The target is that the total force is "
        "controlled.",
        table[[*columns, "verdict", "without a baseline"]],
    )


def load_phone_tokens(speaker: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return one token per phone, at its midpoint, and the estimated palate."""
    with np.load(SETS / SESSIONS[speaker] / f"{speaker}.npz") as data:
        points = np.where(data["sensors"] == -32768, np.nan, data["sensors"] / 100)
        points = points[:, [list(data["names"]).index(name) for name in SENSORS]]
        frames = data["phone_rows"].sum(axis=1) // 2 - LABEL_DELAY_FRAMES.get(speaker, 0)
        phones = pd.Series(data["phone"]).replace(MOCHA_PHONES if speaker == "fsew0" else {})
        formants = data["formants"][frames, :2]
        tokens = pd.DataFrame(points[frames].reshape(-1, 12), columns=COORDINATES).assign(
            phone=phones,
            before=phones.shift(1),
            after=phones.shift(-1),
            recording=data["recording"][frames],
            block=(19 * frames // len(points)).astype(str),
        )
    tokens[["F1", "F2"]] = np.where(formants > 0, formants, np.nan)
    return tokens, np.asarray(kt.measure.estimate_palate(points[:, :3]))


def benchmark_tongue_constrictions(sessions) -> Result:
    rows, labials = [], ["p", "b", "m", "f", "v"]
    for task in ("TTCD", "TBCD"):
        for speaker, (tokens, palate) in sessions.items():
            selected = tokens[tokens["phone"].isin([*"tdnszkg", "ng", *labials])]
            table = kt.uncontrolled_manifold(
                Constrictions(palate, [task]), selected, "phone", baseline=labials, within=CONTEXT
            )
            rows.append({"task": task, "speaker": speaker} | format_contrasts(table))
    return Result(
        "Tongue constrictions",
        "Whole EMA sessions, at each phone's midpoint, with all 12 coordinates as inputs. The task "
        "is the distance of the tongue tip (TTCD) or body (TBCD) from the estimated palate. The "
        "baseline is /p b m f v/, and the context is removed. Contrasts are in bold if controlled.",
        pd.DataFrame(rows)[["task", "speaker", *"tdnszkg", "ng"]],
    )


def benchmark_vowels(sessions) -> Result:
    rows = []
    for speaker, (tokens, palate) in sessions.items():
        vowels = tokens[tokens["phone"].isin([*VOWELS, "ah"])]
        formants = kt.Linear().fit(vowels[COORDINATES], vowels[["F1", "F2"]], vowels["recording"])
        maps = {"constrictions": Constrictions(palate, ["TBCD", "LA"]), "formants": formants}
        table = kt.uncontrolled_manifold(maps, vowels, "phone", baseline=["ah"], within=CONTEXT)
        for task, task_table in table.groupby("task"):
            scores = formants.summary()["r2"] if task == "formants" else []
            rows.append(
                {"speaker": speaker, "task": task}
                | format_contrasts(task_table)
                | {
                    "preferred in": ", ".join(task_table.query("preferred == task")["condition"]),
                    "median detectable": task_table["detectable_effect"].median(),
                    "held-out R²": ", ".join(f"{score:.2f}" for score in scores),
                }
            )
    return Result(
        "Constrictions or formants in vowels",
        "The same tokens. The task sets are TBCD with lip aperture, and F1 with F2 from a `Linear` "
        "map. The baseline is the central vowel (`ah`; `@` in MOCHA-TIMIT, whose labels are "
        "translated to the nearest ARPAbet). Contrasts are in bold if controlled; a dash is no "
        "verdict.",
        pd.DataFrame(rows),
    )
