"""The stored types of `kinetract.measure`."""

from .stored_type import StoredType

TYPES = {
    "measure.ArticulatorFactors": StoredType(
        "kinetract.measure.factors:ArticulatorFactors",
        fields="parts counts variance input_names_ factor_names_ n_features_in_ n_samples_ "
        "mean_ weights_ components_ explained_variance_ratio_ fingerprint_",
    ),
}
