"""The Typer command class that every subcommand uses."""

from typing import Any

from typer.core import TyperCommand

from ..data.errors import InputError


class Command(TyperCommand):
    """A Typer command that rejects repeated options and omits Python types from its help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`, and reject a repeated option, of which Typer would keep only the last."""
        parsed_parameters = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option in self._get_parameters(ctx, "option"):
            if not (option.multiple or option.is_flag) and parsed_parameters.count(option) > 1:
                flag = option.opts[0]
                usage = f"{flag} {option.metavar}" if option.metavar else flag
                raise InputError(f"{flag} is given more than once; give it once, as {usage}")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the help tables. Typer appends a type to an argument even if it has a metavar."""
        arguments = [(item.metavar, item.help) for item in self._get_parameters(ctx, "argument")]
        options = [item.get_help_record(ctx) for item in self._get_parameters(ctx, "option")]
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _get_parameters(self, ctx: Any, kind: str) -> list[Any]:
        return [item for item in self.get_params(ctx) if item.param_type_name == kind]
