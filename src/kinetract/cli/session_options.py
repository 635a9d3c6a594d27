"""Options that name the labels, audio and articulators of a session."""

from pathlib import Path
from typing import Annotated

import typer

LabelDirectory = Annotated[
    Path | None,
    typer.Option(metavar="DIRECTORY", help="Read label files from this directory only."),
]
Tier = Annotated[
    str | None, typer.Option(metavar="NAME", help="The label tier; the phone tier by default.")
]
MidlineSensors = Annotated[
    str | None,
    typer.Option(metavar="NAME,...", help="For sensor files: those on the tongue's midline."),
]
SensorDistances = Annotated[
    str | None, typer.Option(metavar="MM,...", help="Each of those sensors' distance from the tip.")
]
TongueSensors = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,...", help="The tongue sensors, tip first, if not named TT, T1 and so on."
    ),
]
LipSensors = Annotated[
    str | None,
    typer.Option(
        metavar="UPPER,LOWER", help="The upper and lower lip's sensors, if not named UL and LL."
    ),
]
AudioDirectory = Annotated[
    Path | None,
    typer.Option(metavar="DIRECTORY", help="Read audio files from this directory only."),
]
AudioChannel = Annotated[
    int | None, typer.Option(metavar="N", help="The audio channel with speech, from 0.")
]
