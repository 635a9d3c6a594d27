"""The published values of Lammert, Goldstein and Iskarous (2010), and their reproduction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.errors import InputError

PRECISION, UNIT_COUNT, LEARNING_RATE, PASS_COUNT = 300, 25, 1e-4, 200
SAMPLE_COUNT, PUBLISHED_POSE_COUNT = 2000, 25
TASK_ORDER = ("TBCL", "TBCD", "TTCL", "TTCD", "LA", "PRO")

NETWORK, UNSCALED = "network", "network, unscaled"
REGRESSION, INTERCEPT = "local regression", "local regression with intercept"
LEARN = "kinetract learn"
METHODS = (NETWORK, UNSCALED, REGRESSION, INTERCEPT, LEARN)
TABLES = {1: NETWORK, 2: REGRESSION}

# The paper's rows TBCLD and TTCLD are TBCD and TTCD.
PUBLISHED_SCORES = pd.DataFrame(
    {
        "method": np.repeat([NETWORK, REGRESSION], len(TASK_ORDER)),
        "task": TASK_ORDER * 2,
        "r": [0.38, 0.68, 0.83, 0.33, 0.68, 0.32, 0.55, 0.86, 0.96, 0.36, 0.80, 1.00],
        "angle": [67, 46, 33, 70, 46, 71, 56, 30, 15, 68, 36, 0.2],
        "true_norm": [6.02, 1.00, 4.71, 1.89, 1.79, 1.00] * 2,
        "norm": [3.70, 1.12, 2.09, 1.85, 1.55, 0.29, 8.25, 1.05, 2.48, 2.51, 1.40, 0.99],
    }
)


@dataclass(frozen=True, eq=False)
class Lammert2010:
    """The paper's experiment, reproduced on simulated poses of the tract.

    Attributes
    ----------
    scores : DataFrame
        One row per method, test pose and task: the `angle` in degrees between the true and the
        learned Jacobian row, its cosine `r`, and the row norms `true_norm` and `norm`, in
        decimetres and radians.
    sweeps : DataFrame
        Mean `r` and `angle` for each method and `setting` of Figure 2.
    learned : dict of str to str
        The method that `learn` selected for each task.
    samples, seed : int
        Number of training poses, and the random seed.
    """

    scores: pd.DataFrame
    sweeps: pd.DataFrame
    learned: dict[str, str]
    samples: int
    seed: int

    def compute_task_means(self, method: str) -> pd.DataFrame:
        """Average one method's scores over the test poses.

        Parameters
        ----------
        method : str
            A value of the `method` column of `scores`.

        Returns
        -------
        DataFrame
            `r`, `angle`, `true_norm` and `norm`, indexed by task.
        """
        rows = self.scores[self.scores["method"] == method]
        means = rows.groupby("task")[["r", "angle", "true_norm", "norm"]].mean()
        return means.loc[list(TASK_ORDER)]

    def table(self, number: int) -> pd.DataFrame:
        """Reproduce a table of the paper.

        Parameters
        ----------
        number : {1, 2}
            1 for the network, 2 for local regression.

        Returns
        -------
        DataFrame
            One row per task, with each score followed by its `printed_` value.
        """
        if number not in TABLES:
            raise InputError(
                f"`number` must be 1 or 2, got {number!r}", parameter="number", value=number
            )
        reproduced, published = (
            self.compute_task_means(TABLES[number]),
            get_published_table(TABLES[number]),
        )
        table = pd.DataFrame(index=reproduced.index)
        for column in reproduced:
            table[column], table[f"printed_{column}"] = reproduced[column], published[column]
        return table.reset_index()

    def angles(self) -> pd.DataFrame:
        """Tabulate the mean angle of every method, published and reproduced.

        Returns
        -------
        DataFrame
            One row per method, with degrees for each task and their `mean`.
        """
        rows = {}
        for method in METHODS:
            if method in TABLES.values():
                rows[f"{method}, as printed"] = get_published_table(method)["angle"]
            rows[method] = self.compute_task_means(method)["angle"]
        table = pd.DataFrame(rows).T.rename_axis(index="method", columns=None)
        return table.assign(mean=table.mean(axis=1)).reset_index()

    def find_differing_tasks(self, method: str) -> list[str]:
        """Find the tasks whose reproduced angle differs significantly from the published one.

        Parameters
        ----------
        method : {"network", "local regression"}
            One of the paper's methods.

        Returns
        -------
        list of str
            Tasks that differ by more than 1° of rounding plus two standard errors for 25 poses.
        """
        angles = self.scores[self.scores["method"] == method].groupby("task")["angle"]
        differences = (get_published_table(method)["angle"] - angles.mean()).abs()
        tolerance = 1 + 2 * angles.std() / np.sqrt(PUBLISHED_POSE_COUNT)
        return [task for task in TASK_ORDER if differences[task] > tolerance[task]]


def get_published_table(method: str) -> pd.DataFrame:
    """Return the published table of one method.

    Parameters
    ----------
    method : {"network", "local regression"}
        One of the paper's methods.

    Returns
    -------
    DataFrame
        `r`, `angle`, `true_norm` and `norm`, indexed by task.
    """
    return (
        PUBLISHED_SCORES[PUBLISHED_SCORES["method"] == method]
        .drop(columns="method")
        .set_index("task")
    )
