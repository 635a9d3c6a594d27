"""`kinetract simulate`: run gestural scores."""

import math
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import kinetract as kt

from ...data.errors import InputError
from ...data.unused_options import reject_unused_options
from ..console import print_error, print_message, print_table_written, show_progress
from ..options import ReportOptions, Summary, TableOutput
from ..table_options import TableOptions, load_map

if TYPE_CHECKING:
    from ...control.perturbation import Perturbation
    from ...control.score import Score

_PERTURBATION = re.compile(r"([^=@]+)(?:=([^@]+))?(?:@([^:]+)(?::(.+))?)?")


def run_command(
    scores: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SCORE",
            help="TADA scores (TV*.G), a directory of them, or planner files (TV*.O).",
        ),
    ] = None,
    *,
    output: TableOutput,
    text: Annotated[
        str | None,
        typer.Option(metavar="WORDS", help='Plan the score from English text, such as "bad boy".'),
    ] = None,
    phones: Annotated[
        str | None,
        typer.Option(metavar="PHONES", help='Plan the score from phones, such as "b aa b".'),
    ] = None,
    speech_rate: Annotated[
        float | None,
        typer.Option(
            metavar="FACTOR", help="The planned speech rate: 1 by default, 2 is twice as fast."
        ),
    ] = None,
    word_coupling: Annotated[
        Literal["consonant", "vowel"] | None,
        typer.Option(
            help="Couple words by their consonants (the default), or by their vowels as TADA does."
        ),
    ] = None,
    inventory: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The gesture inventory: tada (the default), fitted (the default with --audio) or "
            "a TOML file.",
        ),
    ] = None,
    score: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the gestural score, as a TADA TV*.G file."),
    ] = None,
    audio: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also synthesize the run's sound, as a WAV file."),
    ] = None,
    f0: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="A constant pitch for --audio; by default, it falls."),
    ] = None,
    map_file: Annotated[
        Path | None,
        typer.Option("--map", metavar="MAP", help="Control by this learned map (.ktm)."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="A speaker's table of the map's inputs; by default, the map's own data.",
        ),
    ] = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=AT][@START[:END]]",
            help="Hold an articulator fixed, as in JA=71 or JA@0.05:0.2 (seconds). Repeatable.",
        ),
    ] = None,
    push: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=BY@START:END",
            help="Move an articulator by an amount, as in JA=-2@0.02:0.06. Repeatable.",
        ),
    ] = None,
    ramp: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", help="The duration of the activation ramp at both ends of a gesture."
        ),
    ] = 0.0,
    ramp_shape: Annotated[
        Literal["cosine", "linear"] | None,
        typer.Option(help="The shape of --ramp; cosine by default."),
    ] = None,
    table_options: TableOptions,
    report_options: ReportOptions,
) -> Summary:
    """Run text or a gestural score: articulators, tasks and formants over time."""
    kt.io.check_table_name(output)
    perturbations = [_parse_perturbation("--hold", value) for value in hold or ()]
    perturbations += [_parse_perturbation("--push", value) for value in push or ()]
    forward = load_map(map_file) if map_file else None
    if forward is not None:
        tasks = ", ".join(forward.output_names or ["unnamed outputs"])
        print_message(f"Read {map_file}: a map to {tasks}")
    if table_options.where and not data:
        raise InputError("--where filters the table of --data; add --data, or omit --where")
    poses = _read_poses(data, table_options, forward) if data else None
    if audio is None:
        reject_unused_options({"f0": f0}, "without `audio`")
    elif inventory is None and not scores:
        from ...workflows.speech import AUDIO_INVENTORY

        inventory = AUDIO_INVENTORY
        print_message(
            f"Using the inventory {inventory}, which is more intelligible; "
            "--inventory tada gives TADA's gestures"
        )
    planner_options = {
        "speech_rate": speech_rate,
        "word_coupling": word_coupling,
        "inventory": inventory,
    }
    gestural_scores = _load_scores(scores or [], text, phones, planner_options, forward)
    for flag, path in (("--score", score), ("--audio", audio)):
        if path is not None and len(gestural_scores) > 1:
            raise InputError(f"{flag} writes one score, got {len(gestural_scores)}; give one input")
    if score is not None:
        kt.write_score(gestural_scores[0], score)

    ignore_warnings = warnings.catch_warnings(
        action="ignore", category=kt.control.SimulationWarning
    )
    with show_progress("Simulating"), ignore_warnings:
        simulations = kt.workflows.simulate_scores(
            gestural_scores,
            forward,
            data=poses,
            perturb=perturbations,
            ramp=ramp,
            ramp_shape=ramp_shape,
        )
    pairs = simulations.runs
    for gestural_score, run in pairs:
        for note in run.attrs["notes"]:
            print_error(f"warning: {gestural_score.name}: {note}")

    if audio is not None:
        kt.write_audio(kt.synthesize_audio(pairs[0][1], f0=f0), audio)

    print_table_written(kt.write_table(simulations.table, output), output)
    for path in filter(None, (score, audio)):
        print_message(f"Wrote {path}")

    def build_report() -> Any:
        from ...report.simulation import simulation_report, simulations_report

        pages = [simulation_report(*pair, forward=forward, data=poses) for pair in pairs]
        return simulations_report(pages)

    report_options.write_report(build_report)
    return [
        {"score": item.name, "frames": len(run), "frames_outside": int(run["outside"].sum())}
        for item, run in pairs
    ]


def _parse_perturbation(option: str, text: str) -> Perturbation:
    try:
        match = _PERTURBATION.fullmatch(text)
        if match is not None:
            name = match[1].strip()
            amount, start, end = (
                None if part is None else float(part) for part in match.groups()[1:]
            )
            if option == "--hold":
                return kt.control.Hold(
                    name, at=amount, start=start or 0.0, end=math.inf if end is None else end
                )
            if amount is not None and start is not None and end is not None:
                return kt.control.Push(name, by=amount, start=start, end=end)
    except InputError:
        raise
    except ValueError:
        pass
    example = "JA, JA=71 or JA=71@0.05:0.2" if option == "--hold" else "JA=-2@0.02:0.06"
    raise InputError(f"{option} {text}: expected a value such as {example}, with times in seconds")


def _read_poses(path: Path, table_options: TableOptions, forward: Any) -> Any:
    names = getattr(forward, "input_names", None)
    if names is None:
        raise InputError(f"{path}: --data needs a --map with named inputs, from kinetract learn")
    return kt.io.select_map_inputs(table_options.read_table([path]), names)


def _load_scores(
    paths: list[Path], text: str | None, phones: str | None, options: dict[str, Any], forward: Any
) -> list[Score]:
    if bool(paths) + (text is not None) + (phones is not None) != 1:
        raise InputError('give one of score files, --text and --phones, as in --text "bad boy"')
    options = {name: value for name, value in options.items() if value is not None}
    if paths:
        speech_rate = options.pop("speech_rate", None)
        reject_unused_options(options, "on score files")
        tasks = getattr(forward, "output_names", None) or ()
        scores = kt.io.read_scores(paths, tasks=tasks, speech_rate=speech_rate)
    else:
        scores = [kt.control.plan_score(text, phones, **options)]
    for score in scores:
        print_message(f"{'Read' if paths else 'Planned'} {score.name}: {score.extent}")
    return scores
