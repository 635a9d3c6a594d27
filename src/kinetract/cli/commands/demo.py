"""`kinetract demo`: speech, a forward map and a tongue model, on simulated data."""

import kinetract as kt

from ..console import print_message, print_table, show_progress
from ..options import DirectoryOutput, Seed, Summary


def run_command(*, output: DirectoryOutput, seed: Seed = 0) -> Summary:
    """Speak a sentence, learn a map and adapt a tongue model on simulated data; write a page."""
    with show_progress("Learning and adapting"):
        demo = kt.workflows.demo(seed=seed)
    print_message("Simulated tract: mean angle to the true Jacobian (degrees)")
    print_table(demo.maps.errors.round(2))
    print_message("Simulated speaker: error of the contour from its landmarks")
    print_table(demo.tongues.errors.round(2))
    with show_progress("Synthesizing and drawing"):
        kt.workflows.demo_report(demo).write(output / "index.html")
    print_message(f"Wrote {output / 'index.html'}")
    return demo.maps.errors.to_dict("records")
