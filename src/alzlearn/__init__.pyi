from .cohort.saved import load_model as load_model
from .cohort.study import analyse as analyse
from .dictionary.convolutional.classifier import (
    ConvDictionaryClassifier as ConvDictionaryClassifier,
)
from .dictionary.deep import DDL as DDL
from .dictionary.deep import NDDL as NDDL
from .dictionary.sparse import sparse_code as sparse_code
from .imaging.pipeline import aal_features as aal_features
from .imaging.registration import register as register
from .imaging.scans import load_scan as load_scan
from .manifold.classifiers import MLAR as MLAR
from .manifold.classifiers import LapSVM as LapSVM
from .manifold.ensemble.classifier import ManifoldEnsemble as ManifoldEnsemble
from .manifold.forest import ForestAffinity as ForestAffinity
from .userdata.adni.diagnoses import adni_cohort as adni_cohort
from .userdata.tables.reading import read_table as read_table
