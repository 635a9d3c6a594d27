from .base import Learner as Learner
from .blend import Blend as Blend
from .blend import learn as learn
from .contract import ForwardMap as ForwardMap
from .linear import Linear as Linear
from .local import LocalRegression as LocalRegression
from .network import NeuralNetwork as NeuralNetwork
from .radial import RadialBasis as RadialBasis
