# The conda route. From this folder: conda env create -f environment.yml
# For an NVIDIA GPU, change pytorch-cpu to pytorch-gpu.
name: masresearch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - accelerate>=1.13
  - datasets>=5.0
  - docutils>=0.21
  - filelock>=3.16
  - huggingface_hub>=1.5
  - ipykernel>=6.29
  - ipython>=8.20
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jsonschema>=4.18
  - jupyter_client>=8.6
  - jupyterlab>=4.4
  - mammoth>=1.8
  - markdown-it-py>=3.0
  - matplotlib-base>=3.10
  - nbclient>=0.10
  - nbformat>=5.10
  - networkx>=3.4
  - numpy>=2.0
  - openai>=2.0
  - openpyxl>=3.1
  - pandas>=3.0
  - peft>=0.18
  - phonenumbers>=8.13
  - pint>=0.24
  - pooch>=1.8
  - pyarrow>=21
  - pydantic>=2.10
  - python-stdnum>=1.20
  - pytorch-cpu>=2.8
  - pyyaml>=6.0
  - referencing>=0.35
  - regex>=2024.4
  - requests>=2.31
  - safetensors>=0.4
  - scikit-learn>=1.6
  - scipy>=1.15
  - snowballstemmer>=2.2
  - sympy>=1.13
  - tqdm>=4.67
  - transformers>=5.17
  - typer>=0.16
  - pip
  - pip:
      - chardet>=7.0
      - math-verify>=0.9
      - pypdfium2>=5.16
      - text2num>=3.1
      - turbohtml>=1.16
      # This also brings the three pinned packages that hold the Fact dataset's tables.
      - --editable .
