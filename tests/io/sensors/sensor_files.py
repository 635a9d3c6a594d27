"""Simulated recordings, written in each sensor format."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import scipy.io

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
COILS = ("UI", "LI", "UL", "LL", "TT", "TB", "TD", "V", "unused", "BN")


@dataclass(frozen=True)
class SensorFile:
    """A written file and the expected result of reading it."""

    path: object
    format: str
    points: np.ndarray
    names: tuple
    rate: float | None


def simulate_trajectories(frames, sensors, dimensions=3):
    """Smooth paths in mm with two decimals. The last sensor is missing in frames 3 and 4."""
    rng = np.random.default_rng(sensors)
    centers, phases = rng.uniform(-60, 60, (2, sensors, dimensions))
    points = (centers + 5 * np.sin(np.arange(frames)[:, None, None] / 20 + phases)).round(2)
    points[3:5, -1] = np.nan
    return points


def make_channel_names(count):
    return tuple(f"Ch{number + 1}" for number in range(count))


def write_rows(path, values, header=(), *, separator="\t", decimals=2):
    float_format = None if decimals is None else f"%.{decimals}f"
    table = pd.DataFrame(values)
    table.to_csv(
        path, sep=separator, header=list(header) or False, index=False, float_format=float_format
    )


def build_carstens_values(points):
    values = np.zeros((*points.shape[:2], 7))
    values[..., :3], values[..., 3:6] = points, (35.5, -12.25, 2.5)
    values[np.isnan(points[..., 0])] = 0
    return values.reshape(len(points), -1)


def write_ag501(directory, frames=40, sensors=24, *, points=None, name="sweep"):
    points = simulate_trajectories(frames, sensors) if points is None else points
    lines = f"NumberOfChannels={points.shape[1]}\nSamplingFrequencyHz=1250\nnote=simulated\n"
    header = f"AG50xDATA_V003\n{512:08}\n{lines}".encode().ljust(512, b"\0")
    path = directory / f"{name}.pos"
    path.write_bytes(header + build_carstens_values(points).astype("<f4").tobytes())
    return SensorFile(path, "carstens-pos", points, make_channel_names(points.shape[1]), 1250)


def write_ag500(directory, frames=40, sensors=12):
    points, path = simulate_trajectories(frames, sensors), directory / "sweep.pos"
    build_carstens_values(points).astype("<f4").tofile(path)
    return SensorFile(path, "carstens-pos", points, make_channel_names(sensors), None)


def write_carstens_text(directory, frames=40, sensors=8, *, header=True):
    points, path, names = (
        simulate_trajectories(frames, sensors),
        directory / "sweep.txt",
        make_channel_names(sensors),
    )
    parts = ("X", "Y", "Z", "phi", "theta", "RMS", "Extra")
    column_names = [f"{name}_{part}" for name in names for part in parts]
    write_rows(path, build_carstens_values(points), column_names if header else ())
    return SensorFile(path, "carstens-txt", points, names, None)


def write_ndi(directory, frames=40, sensors=4, *, points=None, head=(1, 0, 0, 0), name="wave"):
    points = simulate_trajectories(frames, sensors) if points is None else points
    frames, sensors = points.shape[:2]
    names = tuple(f"Sensor {number + 1 + (number > 0)}" for number in range(sensors))
    values = np.zeros((frames, sensors, 9))
    values[..., 1], values[..., 2:5], values[..., 5], values[:, 0, 5:] = 63, points, 1, head
    values[np.isnan(points[..., 0]), 2:] = np.nan
    column_names = ["Time[s]", "MeasId", "WavId"]
    for sensor_name in names:
        column_names += [f"{sensor_name} Id", f"{sensor_name} Status", "X[mm]", "Y[mm]", "Z[mm]"]
        column_names += ["Q0", "Qx", "Qy", "Qz"]
    count, path = np.arange(frames), directory / f"{name}.tsv"
    rows = np.c_[0.0125 + count / 400, count, count * 55, values.reshape(frames, -1)]
    write_rows(path, rows, column_names, decimals=6)
    return SensorFile(path, "ndi-wave", points, names, 400)


def write_wavefront(directory, frames=40, sensors=4, *, points=None, head=None):
    """Write sensors with five degrees of freedom; the last has six if `head` is its quaternions."""
    points = simulate_trajectories(frames, sensors) if points is None else points
    frames, sensors = points.shape[:2]
    names = tuple(f"X1-00000-P0{1 + index // 2}-CH{index % 2}" for index in range(sensors))
    columns, column_names = [(1 + np.arange(frames)) / 200], ["Wav Time"]
    for name, track in zip(names, points.swapaxes(0, 1), strict=True):
        is_missing = np.isnan(track[:, 0])
        quaternions = head if head is not None and name == names[-1] else (0.8, 0, 0.6, 0)
        pose = np.c_[np.broadcast_to(quaternions, (frames, 4)), np.nan_to_num(track, nan=867.3)]
        pose[is_missing & (np.arange(frames) % 2 == 0)] = -3.697314e28
        columns += [name, np.arange(frames), np.where(is_missing, "Bad Fit", "OK"), *pose.T]
        column_names += [name, "Frame", "State", "Q0", "Qx", "Qy", "Qz", "Tx", "Ty", "Tz"]
    path = directory / "wavefront.tsv"
    write_rows(path, dict(enumerate(columns)), column_names, decimals=None)
    return SensorFile(path, "ndi-wavefront", points, names, 200)


def write_xrmb(directory, frames=40):
    points, path = simulate_trajectories(frames, 8, 2), directory / "jw99_tp001.txy"
    stored = np.nan_to_num(points * 1000, nan=1e6).round().reshape(frames, -1)
    write_rows(path, np.c_[np.arange(frames) * 6866, stored].astype(np.int64))
    return SensorFile(path, "xrmb-txy", points, PELLETS, 1e6 / 6866)


def build_track_rows(values, rate):
    present = np.isfinite(values).all(axis=1)
    return np.c_[np.arange(1, len(values) + 1) / rate, present, np.nan_to_num(values)]


def write_track(path, rows, column_names, order):
    header = ["EST_File Track", f"DataType {'binary' if order else 'ascii'}"]
    header += [f"ByteOrder {'01' if order == '<' else '10'}"] if order else []
    header += [f"NumFrames {len(rows)}", f"NumChannels {len(column_names)}", "BreaksPresent true"]
    header += [f"Channel_{index} {column_name}" for index, column_name in enumerate(column_names)]
    with path.open("wb") as stream:
        stream.write("\n".join([*header, "EST_Header_End\n"]).encode())
        if order:
            stream.write(rows.astype(f"{order}f4").tobytes())
        else:
            np.savetxt(stream, rows, "%.6f\t%d \t" + "%.2f " * len(column_names))


def write_est(directory, frames=40, sensors=3, *, order=""):
    points, path, names = (
        simulate_trajectories(frames, sensors),
        directory / "track.ema",
        make_channel_names(sensors),
    )
    points[3:5] = np.nan
    column_names = [f"{name}_{axis}" for name in names for axis in "XYZ"]
    write_track(path, build_track_rows(points.reshape(frames, -1), 200), column_names, order)
    return SensorFile(path, "est", points, names, 200)


def write_mocha(directory, frames=40, *, header=False):
    points, path = simulate_trajectories(frames, 10, 2), directory / "fsew0_001.ema"
    points[3:5] = np.nan
    stored = points.reshape(frames, 2, 5, 2).swapaxes(2, 3).reshape(frames, 20) * 100
    rows = build_track_rows(stored, 500)
    if header:
        coils = [name.lower().replace("unused", "****") for name in COILS]
        column_names = [
            f"{coil}_{axis}"
            for start in (0, 5)
            for axis in "xy"
            for coil in coils[start : start + 5]
        ]
        write_track(path, rows, column_names, "<")
    else:
        np.savetxt(path, rows, "%.6f\t%d \t" + "%.2f " * 20)
    return SensorFile(path, "est" if header else "mocha", points, COILS, 500)


def write_mview(directory, frames=40, sensors=5, *, compressed=False, **variables):
    points, path = simulate_trajectories(frames, sensors), directory / "S1_take.mat"
    names = tuple(f"S{number}" for number in range(sensors))
    signals = [("AUDIO", 16000.0, np.zeros((frames * 8, 1), np.float32))]
    signals += [
        (name, 250.0, np.c_[track, np.ones((frames, 3))].astype(np.float32))
        for name, track in zip(names, points.swapaxes(0, 1), strict=True)
    ]
    struct = np.array(signals, dtype=[(field, object) for field in ("NAME", "SRATE", "SIGNAL")])
    scipy.io.savemat(path, {"other_name": struct, **variables}, do_compression=compressed)
    return SensorFile(path, "mview", points, names, 250)


def write_wide(directory, frames=40, sensors=3):
    points, path, names = (
        simulate_trajectories(frames, sensors, 2),
        directory / "wide.csv",
        PELLETS[:sensors],
    )
    column_names = [f"{name}_{axis}" for name in names for axis in "xy"]
    table = pd.DataFrame(points.reshape(frames, -1), columns=column_names)
    table.insert(0, "time", np.arange(frames) / 80)
    table.insert(1, "label", np.resize(["ʃ", "aː", "ŋ"], frames))
    table.to_csv(path, index=False)
    return SensorFile(path, "table", points, names, 80)


def write_long(directory, frames=40, sensors=3, *, suffix=".csv"):
    points, path, names = (
        simulate_trajectories(frames, sensors),
        directory / f"long{suffix}",
        PELLETS[:sensors],
    )
    table = pd.DataFrame(points.reshape(-1, 3), columns=list("xyz"))
    table.insert(0, "sensor", np.tile(names, frames))
    table.insert(0, "time", np.repeat(np.arange(frames) / 80, sensors))
    table.insert(0, "recording", "take")
    (table.to_csv if suffix == ".csv" else table.to_parquet)(path, index=False)
    return SensorFile(path, "table", points, names, 80)


TEXT = {
    "Carstens text": write_carstens_text,
    "Carstens text without a header": partial(write_carstens_text, header=False),
    "NDI Wave": write_ndi,
    "NDI WaveFront": write_wavefront,
    "Microbeam": write_xrmb,
    "EST text": write_est,
    "MOCHA text": write_mocha,
    "wide table": write_wide,
    "long table": write_long,
}
BINARY = {
    "AG501": write_ag501,
    "AG500": write_ag500,
    "EST binary": partial(write_est, order="<"),
    "EST big-endian": partial(write_est, order=">"),
    "MOCHA binary": partial(write_mocha, header=True),
    "MVIEW": write_mview,
    "MVIEW compressed": partial(write_mview, compressed=True),
    "long Parquet": partial(write_long, suffix=".parquet"),
}
WRITERS = TEXT | BINARY
