from .classifiers import MLAR as MLAR
from .classifiers import LapSVM as LapSVM
from .ensemble.classifier import ManifoldEnsemble as ManifoldEnsemble
from .forest import ForestAffinity as ForestAffinity
from .kernels import neighbour_graph as neighbour_graph
