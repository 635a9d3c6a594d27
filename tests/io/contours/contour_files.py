"""Writers of simulated tongue contours in each format, with other sizes than the real samples."""

import json
import pickle

import h5py
import numpy as np
import scipy.io

PARTS = ["tongueRoot", "tongue2", "tongue3", "tongue4", "tongue5", "tongueTip", "hyoid"]


def simulate_fan(n=6, size=42, seed=0):
    """Radii and angles (clockwise from straight up) of smooth tongues."""
    rng = np.random.default_rng(seed)
    angle = np.tile(np.linspace(0.9, -0.8, size), (n, 1))
    basis = np.stack([np.ones(size), np.sin(2 * angle[0]), np.cos(3 * angle[0])])
    return (62 + rng.normal(0, 3, (n, 3)) @ basis).round(4), angle.round(4)


def simulate_contours(n=6, size=42, seed=0):
    radius, angle = simulate_fan(n, size, seed)
    return (radius[..., None] * np.stack([np.sin(angle), np.cos(angle)], axis=2)).round(4)


def write_rows(path, rows, separator="\t", end="\n", missing="*"):
    def format_cell(value):
        return value if isinstance(value, str) else missing if value != value else str(value)

    path.write_bytes("".join(separator.join(map(format_cell, row)) + end for row in rows).encode())
    return path


def make_aaa_labels(row):
    """Return AAA's descriptive fields for a row, with three frames per recording."""
    recording_index = row // 3
    minutes, seconds = divmod(recording_index, 60)
    date = f"03/02/2021 {minutes // 60 % 24:02}:{minutes % 60:02}:{seconds:02}"
    return ["s7", date, round(0.5 + row % 3 / 64, 4), ["ʃa", "ŋu"][recording_index % 2]]


AAA_LABEL_NAMES = [
    "Client family name",
    "Date Time of recording",
    "Time of sample in recording",
    "Prompt",
]


def write_aaa(path, points, *, header=False, extra=0, end="\r\n"):
    values = np.random.default_rng(1).normal(20, 30, (len(points), extra)).round(4).tolist()
    rows = [[*make_aaa_labels(i), *values[i], *p.ravel().tolist()] for i, p in enumerate(points)]
    names = [f"{axis}{i} Tongue" for i in range(points.shape[1]) for axis in "XY"]
    header_rows = [[*AAA_LABEL_NAMES, *(f"Analysis value v{i}" for i in range(extra)), *names]]
    return write_rows(path, header_rows * header + rows, end=end)


def write_aaa_polar(path, radius, angle, *, header=False, extra=0):
    values = np.random.default_rng(1).normal(20, 30, (len(radius), extra)).round(4)
    numbers = np.hstack([values, radius, angle]).tolist()
    header_rows = [
        [*AAA_LABEL_NAMES, 'R mm values of spline "Tongue"', 'Angle values of spline "Tongue"']
    ]
    return write_rows(
        path, header_rows * header + [make_aaa_labels(i) + row for i, row in enumerate(numbers)]
    )


def _build_deeplabcut_table(points, parts):
    """DeepLabCut's column names and values. Parts beyond those in `points` lie at (1, 2)."""
    values = np.tile([1.0, 2.0, 0.75], (len(points), len(parts), 1))
    values[:, : points.shape[1], :2] = points
    names = [("net", part, axis) for part in parts for axis in ("x", "y", "likelihood")]
    return names, values.reshape(len(points), -1)


def write_deeplabcut(path, points, parts=PARTS):
    names, values = _build_deeplabcut_table(points, parts)
    levels = zip(("scorer", "bodyparts", "coords"), zip(*names, strict=True), strict=True)
    rows = [[level, *cells] for level, cells in levels]
    rows += [[i, *row] for i, row in enumerate(values.tolist())]
    return write_rows(path, rows, ",", missing="")


def write_deeplabcut_store(path, points, parts=PARTS, *, fixed=False, pickled=None):
    names, values = _build_deeplabcut_table(points, parts)
    with h5py.File(path, "w") as store:
        group = store.create_group("df_with_missing")
        group.attrs["pandas_type"] = np.bytes_("frame" if fixed else "frame_table")
        if fixed:
            group.attrs.update(nblocks=1, block0_items_nlevels=3)
            group["axis1"], group["block0_values"] = np.arange(len(values)), values
            for i, level in enumerate(zip(*names, strict=True)):
                unique, codes = np.unique(np.array(level, "S"), return_inverse=True)
                group[f"block0_items_level{i}"], group[f"block0_items_label{i}"] = unique, codes
        else:
            rows = np.zeros(len(values), [("index", "i8"), ("values_block_0", "f8", len(names))])
            rows["index"], rows["values_block_0"] = np.arange(len(values)), values
            group["table"] = rows
            group["table"].attrs["values_block_0_kind"] = np.bytes_(
                pickled or pickle.dumps(names, 0)
            )
    return path


def write_getcontours(path, points, *, compressed=True):
    frames = np.zeros(
        (1, len(points)), [(name, object) for name in ("XY", "FRAME", "TIME", "NOTE")]
    )
    for i, outline in enumerate(points):
        frames[0, i] = outline, 10 + i, i / 60, "ʃa"
    scipy.io.savemat(path, {"take": frames}, do_compression=compressed)
    return path


def write_getcontours_hdf5(path, points):
    """MATLAB's version 7.3: HDF5 after a header, with transposed arrays behind references."""
    with h5py.File(path, "w", userblock_size=512) as store:
        struct = store.create_group("take")
        struct.attrs["MATLAB_class"] = np.bytes_("struct")
        fields = {"XY": points, "FRAME": [np.array([[10.0 + i]]) for i in range(len(points))]}
        for name, values in fields.items():
            references = struct.create_dataset(name, (len(points), 1), h5py.ref_dtype)
            for i, value in enumerate(values):
                stored_value = value.T if value.size else np.zeros(2, np.uint64)
                stored = store.create_dataset(f"#refs#/{name}{i}", data=stored_value)
                stored.attrs["MATLAB_class"] = np.bytes_("double")
                stored.attrs.update({} if value.size else {"MATLAB_empty": 1})
                references[i, 0] = stored.ref
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def write_span(path, points):
    def build_segment(outlines):
        numbers = np.repeat(np.arange(1.0, len(outlines) + 1), list(map(len, outlines)))
        return {"v": np.concatenate(outlines), "i": numbers[:, None]}

    placeholder, frames = np.ones((3, 2)), np.empty(len(points), object)
    for i, tongue in enumerate(points):
        parts = (
            [placeholder, tongue, *[placeholder] * 4],
            [placeholder] * 4,
            [placeholder] * 5,
            [placeholder],
        )
        frames[i] = {
            "frameNo": 7 + i,
            "contours": {"segment": np.array(list(map(build_segment, parts)))},
        }
    scipy.io.savemat(path, {"trackdata": frames}, do_compression=True)
    return path


def write_wide(path, points, separator=","):
    rows = points.swapaxes(0, 1).reshape(points.shape[1], -1).tolist()
    return write_rows(path, rows, separator, missing="")


def write_edgetrak(path, points):
    rows = points.swapaxes(0, 1).reshape(points.shape[1], -1).tolist()
    return write_rows(path, [[f"{value:9.4f}" for value in row] for row in rows], end="\t\r\n")


def write_autotrace(path, outline):
    rows = [[-1] * 3 if x != x else [i, x, y] for i, (x, y) in enumerate(outline.tolist(), 1)]
    return write_rows(path, rows)


def write_ultratrace(path, points):
    frames = {str(9 + i): [{"x": x, "y": y} for x, y in p] for i, p in enumerate(points.tolist())}
    shuffled = {"500": [], **dict(reversed(frames.items()))}
    traces = {
        "palate": {"files": {"a": {"2": frames["9"][:2]}}},
        "tongue": {"files": {"a": shuffled}},
    }
    path.write_text(json.dumps({"traces": traces}, indent=1))
    return path


def write_long(path, points, separator=","):
    rows = [
        [["ʃa", "ŋu"][i % 2], i // 2, *point] for i, p in enumerate(points.tolist()) for point in p
    ]
    return write_rows(path, [["word", "token", "x", "y"], *rows], separator, missing="NA")


def write_pts(path, tongue):
    outline = np.ones((180, 2))
    outline[10:30] = tongue
    return write_rows(
        path, [["version: 1"], ["n_points:  180"], ["{"], *outline.tolist(), ["}"]], " "
    )


# File name: (number of contours, number of points, writer).
WRITERS = {
    "aaa.tsv": (6, 42, write_aaa),
    "aaa-named.tsv": (6, 9, lambda path, points: write_aaa(path, points, header=True, extra=2)),
    "dlc.csv": (5, 6, write_deeplabcut),
    "dlc-table.h5": (5, 6, write_deeplabcut_store),
    "dlc-fixed.h5": (5, 6, lambda path, points: write_deeplabcut_store(path, points, fixed=True)),
    "getcontours.mat": (3, 12, write_getcontours),
    "getcontours-v6.mat": (
        3,
        12,
        lambda path, points: write_getcontours(path, points, compressed=False),
    ),
    "getcontours-v73.mat": (3, 12, write_getcontours_hdf5),
    "span.mat": (2, 8, write_span),
    "wide.csv": (4, 15, write_wide),
    "edgetrak.con": (3, 25, write_edgetrak),
    "autotrace.txt": (1, 14, lambda path, points: write_autotrace(path, points[0])),
    "ultratrace.json": (3, 7, write_ultratrace),
    "long.csv": (4, 10, write_long),
    "3.pts": (1, 20, lambda path, points: write_pts(path, points[0])),
}
TEXT_FILE_NAMES = [name for name in WRITERS if name.endswith(("sv", ".txt", ".con"))]


def write_example(directory, name):
    """Write the example file `name`; return its path and its points."""
    n, size, write = WRITERS[name]
    points = simulate_contours(n, size)
    return write(directory / name, points), points
