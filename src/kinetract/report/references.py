"""Bibliographic references cited in the methods paragraphs of reports."""

LAMMERT_2010 = (
    "Lammert, A. C., Goldstein, L. and Iskarous, K. (2010). Locally-weighted regression for "
    "estimating the forward kinematics of a geometric vocal tract model. Interspeech."
)
QIN_2009 = (
    "Qin, C. and Carreira-Perpiñán, M. Á. (2009). Adaptation of a predictive model of tongue "
    "shapes. Interspeech."
)
SALTZMAN_1989 = (
    "Saltzman, E. and Munhall, K. G. (1989). A dynamical approach to gestural patterning in "
    "speech production. Ecological Psychology 1, 333-382."
)
ISKAROUS_2003 = (
    "Iskarous, K., Goldstein, L., Whalen, D. H., Tiede, M. and Rubin, P. (2003). CASY: the "
    "Haskins configurable articulatory synthesizer. International Congress of Phonetic Sciences."
)
NAM_2004 = (
    "Nam, H., Goldstein, L., Saltzman, E. and Byrd, D. (2004). TADA, the task dynamics "
    "application. Haskins Laboratories."
)
SCHOLZ_1999 = (
    "Scholz, J. P. and Schöner, G. (1999). The uncontrolled manifold concept: identifying control "
    "variables for a functional task. Experimental Brain Research 126, 289-306."
)
MULLER_2003 = (
    "Müller, H. and Sternad, D. (2003). A randomization method for the calculation of covariation "
    "in multiple nonlinear relations. Biological Cybernetics 89, 22-33."
)
CORETTA_DATA = (
    "Coretta, S. Ultrasound tongue contours of Italian and Polish speakers "
    "(stefanocoretta/coretta2018itapol). CC BY 4.0."
)
TIEDE_MVIEW = "Tiede, M. MVIEW, a MATLAB viewer for articulatory data. Haskins Laboratories."
BOERSMA_PRAAT = "Boersma, P. and Weenink, D. Praat: doing phonetics by computer."
JADOUL_2018 = (
    "Jadoul, Y., Thompson, B. and de Boer, B. (2018). Introducing Parselmouth: a Python interface "
    "to Praat. Journal of Phonetics 71, 1-15."
)
SERRURIER_2023 = (
    "Serrurier, A. and Neuschaefer-Rube, C. (2023). Morphological and acoustic modelling of the "
    "vocal tract. Journal of the Acoustical Society of America. Data: "
    "tonioser/VTMorphologicalModel, BSD 3-Clause."
)
