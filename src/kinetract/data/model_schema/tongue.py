"""The stored types of `kinetract.tongue`."""

from .stored_type import StoredType

TYPES = {
    "tongue.TongueModel": StoredType(
        "kinetract.tongue.model:TongueModel",
        fields="landmarks mapping predictor_ origin_ unit_ tip_ observed_counts_",
        optional="n_used_ resampled_ held_out_error_ population_ freedom_ transform_ reversed_ "
        "outlier_rows_ empty_rows_ contour_hashes_ settings_ fingerprint_ observed_fractions_",
        attributes={
            "observed_counts_": "seen_",
            "outlier_rows_": "set_aside_",
            "empty_rows_": "empty_",
        },
    ),
    "tongue.Predictor": StoredType(
        "kinetract.tongue.core.predictor:Predictor",
        fields="gaussian between_covariance effective_sample_size landmarks residuals "
        "std_scale outside_threshold imputer",
        defaults={"components": (), "temporal_coef": None, "degrees_of_freedom": None},
    ),
    "tongue.Gaussian": StoredType(
        "kinetract.tongue.core.gaussian:Gaussian",
        fields="mean covariance",
    ),
    "tongue.Imputer": StoredType(
        "kinetract.tongue.core.imputation:Imputer",
        fields="smooth_variance_ratio spline_weight std_scale",
    ),
    "tongue.ResidualMap": StoredType(
        "kinetract.tongue.core.residual:ResidualMap",
        fields="bases linear_coef offset",
    ),
    "tongue.Population": StoredType(
        "kinetract.tongue.core.population:Population",
        fields="mean within_covariance between_covariance log_size_std fan",
    ),
    "tongue.Transform": StoredType(
        "kinetract.geometry.transform:Transform",
        fields="matrix offset",
    ),
    "tongue.Alignment": StoredType(
        "kinetract.tongue.registration.result:Alignment",
        fields="matrix offset kind basis compare by_means reverse displacement uncertainty "
        "mismatch overlap used_rows unit",
        defaults={"local_region": None, "local_effect": 0.0},
        transient={"controls": ()},
        attributes={"used_rows": "used"},
    ),
    "tongue.FleshModel": StoredType(
        "kinetract.tongue.sensors.model:FleshModel",
        fields="model n_points walls names distances tip tip_offset n_sensors_in_ columns_ "
        "names_ placement_std_ fingerprint_ from_tip_ sensor_points_ gaussian_ "
        "between_covariance_ walls_",
    ),
    "tongue.Wall": StoredType(
        "kinetract.tongue.sensors.walls:Wall",
        fields="name axes positions heights",
    ),
}
