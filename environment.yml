# micromamba create -f environment.yml, from this folder. pyproject.toml lists the dependencies.
name: rag-lab
channels: [conda-forge]
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - -e .[local]
