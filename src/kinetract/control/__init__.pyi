from .manifold import ManifoldStudy as ManifoldStudy
from .perturbation import Hold as Hold
from .perturbation import Push as Push
from .phones import score_from_phones as score_from_phones
from .score import Gesture as Gesture
from .score import Score as Score
from .simulation import SimulationWarning as SimulationWarning
from .simulation import simulate as simulate
