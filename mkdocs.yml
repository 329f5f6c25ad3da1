site_name: Wherry
site_description: An eager autograd tensor library with PyTorch's API, for Python and C++
site_dir: build/site
# So that the pages can be read from the disk, with no server.
use_directory_urls: false

nav:
  - Start:
      - index.md
      - Installing: install.md
      - The command: command.md
      - Performance: performance.md
      - Compatibility: compatibility.md
      - limits.md
  - Coming from PyTorch:
      - pytorch.md
      - Corners: corners.md
  - C++: cpp.md
  - Tensors:
      - autograd.md
      - arrays.md
      - complex.md
      - linalg.md
      - fft.md
      - special.md
      - distributions.md
  - Training:
      - layers.md
      - images.md
      - transformers.md
      - recurrent.md
      - Optimizers and schedules: optimizers.md
      - mixed-precision.md
      - training.md
      - metrics.md
      - Profiling: profiling.md
      - Saving and loading: files.md
  - Data:
      - data.md
      - shards.md
      - Vision: vision.md
  - Devices:
      - cuda.md
      - Ranks and collectives: distributed.md
      - data-parallel.md
  - Deployment:
      - programs.md
      - Training in programs: static-training.md
      - deployment.md
      - onnx.md
  - Extending:
      - extending.md
      - plugins.md
  - Architecture:
      - architecture.md
      - development.md
  - Reference:
      - reference.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.prune, navigation.tabs]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - scripts/manual/linked_files.py
  - scripts/manual/cpp_reference.py
  - scripts/manual/python_reference.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            extensions: [scripts/manual/bound_names.py]
            docstring_style: null
            filters: ["!^_", "^__init__$"]
            line_length: 10000
            merge_init_into_class: true
            overloads_only: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
