# The papers' sizes. Needs `make data`, and PyTorch, which make installs.
02_forest_affinity:
  n_trees_full: 50
03_mlar_vs_lapsvm_vs_svm:
  n_reruns: 20
  n_draws: 30
  n_curve_draws: 10
  labelled_counts: [3, 5, 10, 20, 30]
  unlabelled_shares: [0, 0.25, 0.5, 1]
  n_benchmark_splits: 12
04_nddl_benchmarks:
  image_sets: [mnist, cifar10, svhn]
  n_subset: 10000
  n_validation: 5000
  networks: true
05_nddl_adni:
  best_on_csf: true
  competitors: true
