"""Fit the vowel targets of the inventory "fitted" to published formants, and rewrite them in it.

Run as ``python scripts/fit_vowel_targets.py``. The formants are means of adult men: the average
of Peterson and Barney (1952), from the table that Praat ships, and Hillenbrand, Getty, Clark and
Wheeler (1995), from their file vowdata.ds. Only the second study has EY and OW.
"""

from pathlib import Path

import numpy as np

import kinetract as kt
from kinetract.tract import kinematics as casy

INVENTORY_PATH = Path(kt.__file__).parent / "control" / "inventories" / "fitted.toml"
MARKER = "# scripts/fit_vowel_targets.py writes the rest of this file.\n"
TASKS = (*casy.TASKS, "JAW")
FREQUENCY = 6  # Hz; TADA's 3 to 4 Hz leaves a short vowel far from its target

PETERSON_BARNEY = {
    "IY": (267, 2294, 2937),
    "IH": (392, 1993, 2569),
    "EH": (526, 1854, 2481),
    "AE": (664, 1727, 2420),
    "AA": (718, 1091, 2442),
    "AO": (568, 836, 2403),
    "UH": (437, 1023, 2245),
    "UW": (307, 876, 2239),
    "AH": (631, 1192, 2377),
    "ER": (489, 1360, 1709),
}
HILLENBRAND = {
    "IY": (343, 2323, 3001),
    "IH": (429, 2034, 2687),
    "EY": (476, 2090, 2692),
    "EH": (588, 1803, 2604),
    "AE": (591, 1930, 2595),
    "AA": (756, 1309, 2535),
    "AO": (656, 1023, 2521),
    "OW": (498, 910, 2459),
    "UH": (469, 1123, 2435),
    "UW": (380, 992, 2355),
    "AH": (621, 1181, 2548),
    "ER": (475, 1379, 1711),
}
# The search range of each of TASKS, from the vowel's phonetic class. Its center is the initial
# value. The ranges keep the pose within the range of speech, also next to a consonant.
SEARCH_RANGES = {
    "IY": ((8, 10), (8, 13), (85, 100), (3.5, 6), (24, 36), (5, 12), (9.7, 9.7)),
    "IH": ((8, 10), (8, 14), (88, 110), (5, 10), (22, 34), (7, 15), (10.5, 10.5)),
    "EY": ((8, 10), (10, 16), (88, 110), (6, 11), (20, 32), (9, 18), (11.5, 11.5)),
    "EH": ((8, 10), (10, 17), (95, 135), (9, 14), (18, 30), (13, 22), (12.3, 12.3)),
    "AE": ((8, 10), (13, 21), (140, 175), (12, 16.5), (10, 25), (14, 24), (12.8, 12.8)),
    "AA": ((8, 11), (10, 17), (170, 187), (7.5, 11), (0, 20), (22, 29), (12.8, 12.8)),
    "AO": ((11, 13), (5, 10), (165, 183), (6.5, 9), (5, 25), (24, 30), (12.8, 12.8)),
    "OW": ((11, 13), (4, 8), (145, 170), (5.5, 8), (15, 32), (22, 29), (11.5, 11.5)),
    "UH": ((10, 13), (4, 8), (128, 150), (5, 8), (20, 35), (19, 27), (10.5, 10.5)),
    "UW": ((11, 13), (3, 5), (115, 135), (3.8, 6), (28, 42), (17, 26), (9.7, 9.7)),
    "AH": ((8, 11), (8, 13), (150, 175), (7, 10), (10, 26), (20, 28), (12.3, 12.3)),
    "ER": ((11, 13), (4, 10), (165, 190), (10, 13), (58, 68), (6, 10), (11.5, 11.5)),
}
# F3 is fitted where it is a cue: in high front vowels and ER. Elsewhere it would cost F1 and F2.
VOWELS_WITH_F3 = ("IY", "IH", "EY", "EH", "ER")


def compute_poses(tasks):
    """Invert the kinematics: rows of TASKS to poses, in mm and degrees."""
    protrusion, aperture, body_angle, body_degree, tip_angle, tip_degree, jaw = (
        np.atleast_2d(tasks) * [*casy.TASK_FACTORS, casy.MILLIMETER]
    ).T
    jaw_angle = np.arccos((jaw - casy.UPPER_TEETH) / casy.JAW_LENGTH)
    # The lips share a change of aperture in inverse proportion to their weights, 5 and 1.
    lip_change = aperture - jaw - casy.NEUTRAL[2] + casy.NEUTRAL[3]
    body = (casy.WALL_RADIUS - casy.BODY_RADIUS - body_degree) * np.exp(1j * body_angle)
    rim = -1j * casy.BODY_RADIUS * np.exp(1j * (jaw_angle + 0.55 * np.pi))
    blade = (casy.WALL_RADIUS - tip_degree) * np.exp(1j * tip_angle) - body - rim
    body += casy.WALL_CENTER
    blade_rotation = casy.BLADE_ROTATION_GAIN * (abs(body) - casy.BLADE_REFERENCE_LENGTH)
    poses = [
        protrusion,
        jaw_angle,
        casy.NEUTRAL[2] + lip_change / 6,
        casy.NEUTRAL[3] - lip_change * 5 / 6,
        abs(body),
        np.angle(1j * body) - jaw_angle,
        abs(blade),
        np.angle(1j * blade) - jaw_angle - blade_rotation,
    ]
    return np.column_stack(poses) / casy.ARTICULATOR_FACTORS


class TaskFormants:
    """Forward map from TASKS to F1, F2 and F3."""

    def predict(self, X):
        return kt.Formants(through_closure=True).predict(compute_poses(X))

    def jacobian(self, X):
        # Wide differences, because the formants jump where a section is added.
        steps = np.diag([0.8, 0.8, 3, 0.6, 3, 1, 0.3])
        columns = [(self.predict(X + h) - self.predict(X - h)) / (2 * h.max()) for h in steps]
        return np.stack(columns, axis=-1)


def get_published_formants(vowel):
    """Return the mean F1 to F3 of the studies that measured `vowel`, in Hz."""
    studies = [study[vowel] for study in (PETERSON_BARNEY, HILLENBRAND) if vowel in study]
    # Hillenbrand's speakers raise AE to EH and tell them apart by a glide, which one target lacks.
    return np.mean(studies[:1] if vowel == "AE" else studies, axis=0)


def fit_vowel(vowel):
    """Return the published formants of `vowel`, its fitted TASKS, and their formants."""
    published = get_published_formants(vowel)
    requested = published if vowel in VOWELS_WITH_F3 else [*published[:2], np.nan]
    bounds = np.array(SEARCH_RANGES[vowel], dtype=float)
    solution = kt.solve_inverse(
        TaskFormants(),
        [requested],
        initial=bounds.mean(axis=1),
        bounds=bounds,
        return_solution=True,
    )
    tasks = solution.inputs[0].round(1)
    return published, tasks, TaskFormants().predict(tasks)[0]


def format_vowel(vowel):
    """Fit one vowel, and return its entry in the inventory."""
    published, tasks, fitted = fit_vowel(vowel)
    summary = "published {:.0f}, {:.0f}, {:.0f} Hz; fitted {:.0f}, {:.0f}, {:.0f} Hz".format(
        *published, *fitted
    )
    print(vowel, summary)
    gestures = [
        f'  {{ kind = "v", task = "{task}", target = {target:g}, alpha = 1, '
        f"frequency = {FREQUENCY} }},\n"
        for task, target in zip(TASKS, tasks, strict=True)
    ]
    return f"# F1 to F3: {summary}.\n{vowel} = [\n{''.join(gestures)}]\n"


if __name__ == "__main__":
    head, _ = INVENTORY_PATH.read_text(encoding="utf-8").split(MARKER)
    vowels = "".join(map(format_vowel, SEARCH_RANGES))
    INVENTORY_PATH.write_text(head + MARKER + vowels, encoding="utf-8")
