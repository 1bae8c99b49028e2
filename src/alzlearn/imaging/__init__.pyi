from .atlas import aal as aal
from .pipeline import aal_features as aal_features
from .pipeline import process_scans as process_scans
from .pipeline import scan_features as scan_features
from .registration import register as register
from .scans import load_scan as load_scan
from .templates import load_template as load_template
from .templates import stand_in_template as stand_in_template
