"""The public import path of the experiments that the `papers` package implements."""

from ..papers.lammert2010.experiment import paper_network as paper_network
from ..papers.lammert2010.experiment import paper_regression as paper_regression
from ..papers.lammert2010.experiment import reproduce_lammert2010 as reproduce_lammert2010
from ..papers.qin2009.experiment import reproduce_qin2009 as reproduce_qin2009
