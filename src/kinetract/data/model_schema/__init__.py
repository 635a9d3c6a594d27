"""The schema of model files: each type identifier, with its class and its fields."""

from . import maps, measure, tongue, tract

TYPES = maps.TYPES | measure.TYPES | tongue.TYPES | tract.TYPES
TYPE_ID_BY_CLASS_PATH = {stored.class_path: type_id for type_id, stored in TYPES.items()}
