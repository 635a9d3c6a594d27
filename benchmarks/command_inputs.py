"""Simulated input files for every command, at any multiple of a usual study's size."""

from pathlib import Path

import numpy as np
import pandas as pd

import kinetract as kt

USUAL_ROWS = 2000
USUAL_CONTOURS = 3000
USUAL_FRAMES = 90_000  # Six minutes at 250 Hz.
USUAL_SYLLABLES = 10


def write_inputs(directory: Path, size: float) -> None:
    """Write tokens.csv, tongue.csv, moved.csv, gaps.csv, ema.csv and palate.csv."""
    rng = np.random.default_rng(11)
    kt.write_table(_simulate_tokens(round(USUAL_ROWS * size), rng), directory / "tokens.csv")
    speaker, count = kt.TongueModel.reference(n_points=42), round(USUAL_CONTOURS * size)
    contours = speaker.sample(2 * count, seed=5, new_speaker=True)
    contours += rng.normal(0, 0.2, contours.shape)
    first_session, second_session = contours[:count], contours[count:]
    gaps = first_session.copy()
    gaps[::2, :10] = np.nan
    moved = second_session @ np.array([[0.99, 0.141], [-0.141, 0.99]]) + [4, -3]
    for name, points in {"tongue": first_session, "moved": moved, "gaps": gaps}.items():
        labels = pd.DataFrame({"recording": [f"r{row // 30}" for row in range(count)]})
        kt.write_table(kt.Contours(points, labels, unit="mm").to_frame(), directory / f"{name}.csv")
    frames = _simulate_sensors(speaker, round(USUAL_FRAMES * size))
    kt.write_table(frames, directory / "ema.csv")
    arch = np.radians(np.linspace(35, 125, 30))
    palate = pd.DataFrame({"x": 15 + 48 * np.cos(arch), "y": 48 * np.sin(arch) - 18})
    kt.write_table(palate, directory / "palate.csv")


def _simulate_tokens(count: int, rng: np.random.Generator) -> pd.DataFrame:
    tract = kt.VocalTract()
    poses = tract.sample(count, seed=7)
    tasks = tract.predict(poses)
    tasks += 0.02 * tasks.std(axis=0) * rng.normal(size=tasks.shape)
    table = pd.DataFrame(np.hstack([poses, tasks]), columns=tract.input_names + tract.output_names)
    return table.assign(vowel=rng.choice(list("aiu"), count), recording=np.arange(count) // 5)


def _simulate_sensors(speaker: kt.TongueModel, count: int) -> pd.DataFrame:
    """Simulate three tongue sensors and the lips, with five target shapes per second."""
    targets = speaker.sample(count // 50 + 2, seed=9)[:, [37, 28, 19]].reshape(-1, 6)
    frames = np.arange(count)
    names = [f"{sensor}_{axis}" for sensor in ("TT", "TB", "TD") for axis in "xy"]
    tracks = [np.interp(frames / 50, np.arange(len(targets)), column) for column in targets.T]
    table = pd.DataFrame({"time": frames / 250, **dict(zip(names, tracks, strict=True))})
    return table.assign(UL_x=70.0, UL_y=8.0, LL_x=68.0, LL_y=np.sin(frames / 20) * 5 - 12).round(3)
