from .formants import AreaFunction as AreaFunction
from .formants import Formants as Formants
from .synthesis import synthesize_audio as synthesize_audio
from .vocal_tract import Outline as Outline
from .vocal_tract import VocalTract as VocalTract
