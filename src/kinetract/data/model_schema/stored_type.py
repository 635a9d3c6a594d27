"""One entry of the model schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class StoredType:
    """The fields that a model file holds for one class.

    Field names belong to the file format and never change. `class_path` and the values of
    `attributes` are the Python side, and follow the code.

    Parameters
    ----------
    class_path : str
        "package.module:Class", imported only when a file holds this type.
    fields : str
        Space-separated names of the required fields. A field may be a `cached_property`: it is
        computed on saving, and an older file may lack it.
    optional : str
        Space-separated names of the fields that are written only if the instance has them.
    defaults : mapping
        Fields added after the type was released, with their values for files that lack them.
    transient : mapping
        Fields that hold participant data. They are never written, and load with these values
        unless an older format stored them.
    attributes : mapping
        The Python attribute of each field whose name differs from it.
    """

    class_path: str
    fields: str
    optional: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    transient: Mapping[str, Any] = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)

    def get_fields(self, instance: object) -> dict[str, Any]:
        """Collect the values to write.

        Parameters
        ----------
        instance : object
            An instance of the class.

        Returns
        -------
        dict
            The values by field name.

        Raises
        ------
        ValueError
            If `instance` has a public attribute that the schema does not declare.
        """
        names, state = self._attribute_names, vars(instance)
        if undeclared := {key for key in state if not key.startswith("_")} - set(names.values()):
            raise ValueError(f"attribute {min(undeclared)!r} is not in the model schema")
        absent = {name for name in self.optional.split() if names[name] not in state}
        return {
            name: getattr(instance, attribute)
            for name, attribute in names.items()
            if name not in absent and name not in self.transient
        }

    def build_instance(self, fields: Mapping[str, Any]) -> Any:
        """Create an instance from stored values, without calling its constructor.

        Parameters
        ----------
        fields : mapping
            The values by field name.

        Returns
        -------
        object
            The instance.

        Raises
        ------
        ValueError
            If a field is unknown, or a required field is missing.
        """
        names, cls = self._attribute_names, resolve_name(self.class_path)
        if unknown := fields.keys() - names.keys():
            raise ValueError(f"unknown field {min(unknown)!r} in {cls.__name__}")
        for name in self.fields.split():
            is_derived = isinstance(getattr(cls, names[name], None), cached_property)
            if name not in fields and not is_derived:
                raise ValueError(f"missing field {name!r} in {cls.__name__}")
        instance = object.__new__(cls)
        values = {**self.defaults, **self.transient, **fields}
        vars(instance).update({names[name]: value for name, value in values.items()})
        return instance

    @cached_property
    def _attribute_names(self) -> dict[str, str]:
        names = [*self.fields.split(), *self.optional.split(), *self.defaults, *self.transient]
        return {name: self.attributes.get(name, name) for name in names}
