# conda env create -f environment.yml && conda activate alzlearn && make reproduce
name: alzlearn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  # The same versions as .venv gets, so that both give the same results.
  - pip:
      - -r requirements.lock
      - -e .
