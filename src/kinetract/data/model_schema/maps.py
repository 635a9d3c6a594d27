"""The stored types of `kinetract.maps`."""

from .stored_type import StoredType

_LEARNER_FIELDS = (
    "domain_ n_samples_ n_features_in_ n_outputs_ is_output_1d_ n_dropped_ "
    "input_names_ output_names_ fingerprint_ held_out_ jacobian_inflation_ "
)
_LEARNER_DEFAULTS = {"diagnostics_": None, "model_covariance_": None, "noise_profiles_": None}

TYPES = {
    "maps.Linear": StoredType(
        "kinetract.maps.linear:Linear",
        defaults=_LEARNER_DEFAULTS,
        fields=_LEARNER_FIELDS + "coef_ intercept_ noise_variance_",
    ),
    "maps.RadialBasis": StoredType(
        "kinetract.maps.radial:RadialBasis",
        defaults=_LEARNER_DEFAULTS,
        fields=_LEARNER_FIELDS + "max_bases expansion_",
    ),
    "maps.Blend": StoredType(
        "kinetract.maps.blend:Blend",
        defaults=_LEARNER_DEFAULTS | {"covariance_power_": 1.5},
        fields=_LEARNER_FIELDS + "max_bases expansion_ ensemble_weights_ ensemble_",
    ),
    "maps.NeuralNetwork": StoredType(
        "kinetract.maps.network:NeuralNetwork",
        defaults=_LEARNER_DEFAULTS,
        fields=_LEARNER_FIELDS
        + "hidden activation penalty rate passes standardize seed penalty_ members_ "
        "layers_ mean_jacobian_covariance_",
        attributes={"standardize": "standardise"},
    ),
    "maps.LocalRegression": StoredType(
        "kinetract.maps.local:LocalRegression",
        defaults=_LEARNER_DEFAULTS,
        fields=_LEARNER_FIELDS + "precision degree intercept training_set_ n_tuning_samples_",
    ),
    "maps.Domain": StoredType(
        "kinetract.maps.domain:Domain",
        fields="mean scale is_varying axes axis_std lower_bound upper_bound neighborhood_means "
        "max_distance",
        transient={
            "minimum": None,
            "maximum": None,
            "reference_samples": None,
            "cluster_labels": None,
            "uses_reference_samples": False,
        },
    ),
    "maps.HeldOutScores": StoredType(
        "kinetract.maps.scoring:HeldOutScores",
        fields="sample_count rmse linear_rmse r2 linear_r2 explains error_correlation output_range "
        "inlier_rmse",
        transient={
            "largest_errors": None,
            "row_indices": None,
            "observed": None,
            "predicted": None,
            "linear_predicted": None,
            "is_outlier": None,
        },
    ),
    "maps.FitDiagnostics": StoredType(
        "kinetract.maps.diagnostics:FitDiagnostics",
        fields="duplicate_count input_noise noise_sensitivity outlier_counts autocorrelation "
        "effective_row_counts noise_std_ratios",
        transient={"outlier_cells": None},
    ),
    "maps.NoiseProfile": StoredType(
        "kinetract.maps.noise_profile:NoiseProfile",
        fields="coefficients bounds output_mean output_scale",
    ),
    "maps.RadialBasisFunctions": StoredType(
        "kinetract.maps.bases:RadialBasisFunctions",
        fields="projection centers weights tail centers_are_samples",
    ),
    "maps.GaussianProcess": StoredType(
        "kinetract.maps.gaussian_process:GaussianProcess",
        fields="bases linear_coef intercept whitening covariance_factor noise_variance penalty",
    ),
    "maps.RadialExpansion": StoredType(
        "kinetract.maps.expansion:RadialExpansion",
        fields="processes input_mean standardization output_mean output_scale",
    ),
    "maps.NetworkLayers": StoredType(
        "kinetract.maps.layers:NetworkLayers",
        fields="layers activation",
    ),
    "maps.NetworkEnsemble": StoredType(
        "kinetract.maps.ensemble:NetworkEnsemble",
        fields="layers member_count mean_jacobian_covariance",
    ),
    "maps.TrainingSet": StoredType(
        "kinetract.maps.local_training_set:TrainingSet",
        fields="X Y cluster_labels kernels domain",
    ),
    "maps.FixedKernel": StoredType(
        "kinetract.maps.local_fixed:FixedKernel",
        fields="precision degree intercept",
    ),
    "maps.LearnedKernel": StoredType(
        "kinetract.maps.local_learned:LearnedKernel",
        fields="projection monomials penalties neighbor_count n_tuning_samples is_pooled",
        defaults={"uses_anchors": False},
    ),
}
