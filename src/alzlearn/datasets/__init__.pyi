from .cohort import Cohort as Cohort
from .images import load_images as load_images
from .packaged import load_csf as load_csf
from .simulated_pet import simulate_native_scan as simulate_native_scan
from .simulated_pet import simulate_pet as simulate_pet
from .simulated_tables import simulate_confounded as simulate_confounded
from .simulated_tables import simulate_multimodal as simulate_multimodal
