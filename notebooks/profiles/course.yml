# The default run. It uses each notebook's own parameters, which need no download.
# To change one, name the notebook and then the parameter, here or in a copy of this file:
#
# 03_mlar_vs_lapsvm_vs_svm:
#   n_draws: 30
