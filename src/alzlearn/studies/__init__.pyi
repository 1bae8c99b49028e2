from .references import LOGISTIC as LOGISTIC
from .references import PAPER_GROUPS as PAPER_GROUPS
from .references import PAPER_NOISE as PAPER_NOISE
from .references import cnn_method as cnn_method
from .references import reference_methods as reference_methods
from .references import show_printed_table as show_printed_table
from .verdicts import BEST_CHANCE as BEST_CHANCE
