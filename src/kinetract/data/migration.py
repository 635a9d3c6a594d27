"""Conversion of older model formats to the current one.

Every name here is a name in a file. None follows a Python class or attribute, so none may change.
"""

from typing import Any

_TYPE_RENAMES = {
    "maps.HeldOut": "maps.HeldOutScores",
    "maps.Bases": "maps.RadialBasisFunctions",
    "maps.Process": "maps.GaussianProcess",
    "maps.Expansion": "maps.RadialExpansion",
    "maps.Layers": "maps.NetworkLayers",
    "maps.Committee": "maps.NetworkEnsemble",
    "maps.Memory": "maps.TrainingSet",
    "tongue.Filler": "tongue.Imputer",
    "tongue.Residual": "tongue.ResidualMap",
}
_LEARNER_RENAMES = {"flat_": "is_output_1d_", "slope_inflation_": "jacobian_inflation_"}
_FIELD_RENAMES = {
    "maps.Linear": _LEARNER_RENAMES,
    "maps.RadialBasis": _LEARNER_RENAMES,
    "maps.Blend": _LEARNER_RENAMES | {"shares_": "ensemble_weights_", "committee_": "ensemble_"},
    "maps.NeuralNetwork": _LEARNER_RENAMES
    | {"standardise": "standardize", "usual_spread_": "mean_jacobian_covariance_"},
    "maps.LocalRegression": _LEARNER_RENAMES
    | {"memory_": "training_set_", "tuned_on_": "n_tuning_samples_"},
    "maps.Domain": {
        "varies": "is_varying",
        "spread": "axis_std",
        "low": "minimum",
        "high": "maximum",
        "reference": "reference_samples",
        "clusters": "cluster_labels",
    },
    "maps.HeldOut": {
        "count": "sample_count",
        "worst": "largest_errors",
        "rows": "row_indices",
        "linear": "linear_predicted",
    },
    "maps.Bases": {"centres": "centers"},
    "maps.Process": {
        "slopes": "linear_coef",
        "root": "covariance_factor",
        "noise": "noise_variance",
    },
    "maps.Expansion": {
        "centre": "input_mean",
        "standardising": "standardization",
        "mean": "output_mean",
        "scale": "output_scale",
    },
    "maps.Committee": {"size": "member_count", "usual_spread": "mean_jacobian_covariance"},
    "maps.Memory": {"units": "cluster_labels"},
    "maps.LearnedKernel": {
        "frame": "projection",
        "neighbours": "neighbor_count",
        "tuned_on": "n_tuning_samples",
        "pooled": "is_pooled",
    },
    "tongue.TongueModel": {
        "seen_": "observed_counts_",
        "set_aside_": "outlier_rows_",
        "empty_": "empty_rows_",
        "used_": "contour_hashes_",
    },
    "tongue.Predictor": {
        "between": "between_covariance",
        "weight": "effective_sample_size",
        "widening": "std_scale",
        "limit": "outside_threshold",
        "filler": "imputer",
    },
    "tongue.Filler": {
        "slack": "smooth_variance_ratio",
        "spline_share": "spline_weight",
        "widening": "std_scale",
    },
    "tongue.Residual": {"slope": "linear_coef"},
    "tongue.Population": {
        "within": "within_covariance",
        "between": "between_covariance",
        "size_spread": "log_size_std",
    },
    "tongue.Alignment": {"used": "used_rows"},
    "tongue.FleshModel": {"between_": "between_covariance_"},
    "tongue.Wall": {"along": "positions", "height": "heights"},
}


def convert_format_1(type_id: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Convert one object of a format-1 description to format 2, keeping all of its fields.

    Parameters
    ----------
    type_id : str
        The object's type identifier in format 1.
    fields : dict
        Its decoded values, by format-1 field name.

    Returns
    -------
    type_id : str
        The type identifier in format 2.
    fields : dict
        The values by format-2 field name, with the summaries that format 1 lacked.
    """
    renames = _FIELD_RENAMES.get(type_id, {})
    converted = {renames.get(name, name): value for name, value in fields.items()}
    match type_id:
        case "maps.Bases":
            converted["centers_are_samples"] = len(fields["centres"]) > 0
        case "maps.Domain":
            margin = (fields["high"] - fields["low"]) * max(0.05, 5 / len(fields["reference"]))
            converted["lower_bound"] = fields["low"] - margin
            converted["upper_bound"] = fields["high"] + margin
            converted["uses_reference_samples"] = True
    return _TYPE_RENAMES.get(type_id, type_id), converted
