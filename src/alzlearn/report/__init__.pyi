from .brains import plot_outlines as plot_outlines
from .brains import plot_regions as plot_regions
from .brains import write_outlines as write_outlines
