"""Option groups: dataclasses whose fields are options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Any, get_type_hints


def expand_option_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Expose each field of a dataclass parameter as a separate option.

    Parameters
    ----------
    command : callable
        A command function. Its option groups may have fields in common.

    Returns
    -------
    callable
        A function with the flattened signature, which builds the groups and calls `command`.
    """
    groups: dict[str, Any] = {}
    parameters: dict[str, Parameter] = {}
    for name, parameter in signature(command, eval_str=True).parameters.items():
        if not is_dataclass(parameter.annotation):
            parameters[name] = parameter.replace(kind=Parameter.KEYWORD_ONLY)
            continue
        groups[name] = parameter.annotation
        hints = get_type_hints(parameter.annotation, include_extras=True)
        for field in fields(parameter.annotation):
            parameters[field.name] = Parameter(
                field.name,
                Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=hints[field.name],
            )
    plain_names = signature(command).parameters.keys() - groups.keys()

    def run_with_groups(**arguments: Any) -> Any:
        group_values = {
            name: group(**{field.name: arguments[field.name] for field in fields(group)})
            for name, group in groups.items()
        }
        return command(**{name: arguments[name] for name in plain_names}, **group_values)

    functools.update_wrapper(run_with_groups, command)
    run_with_groups.__signature__ = Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run_with_groups.__annotations__ = {
        name: parameter.annotation for name, parameter in parameters.items()
    }
    return run_with_groups
