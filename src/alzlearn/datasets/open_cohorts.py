from alzlearn.datasets.download import OPEN_COHORTS as OPEN_COHORTS
