"""The public import path of the classes that the `ucm` package implements."""

from ..ucm.manifold import ManifoldStudy as ManifoldStudy
from ..ucm.tasks import SensorDistance as SensorDistance
from ..ucm.tasks import WeightedSum as WeightedSum
