site_name: dynobs
docs_dir: . # so that a link works on the site as it does in the repository
site_dir: ../dynobs-site
use_directory_urls: false # the pages then open from a folder, with no server
exclude_docs: |
  /*
  !/*.md
  !/assets/
  !/docs/
  !/examples/
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

extra_css: [docs/site.css]

nav:
  - Start:
      - Overview: README.md
      - docs/tutorial.md
      - docs/choosing.md
      - docs/cookbook.md
  - Data and fits:
      - docs/reading.md
      - docs/command-line.md
      - docs/fitting.md
      - docs/checking.md
      - docs/figures.md
      - docs/pooling.md
      - docs/clusters.md
  - Models:
      - docs/discrimination.md
      - docs/tracking.md
      - docs/localisation.md
      - docs/further-observers.md
      - docs/formulas.md
      - docs/own-observers.md
  - Planning:
      - docs/designs.md
      - docs/recovery.md
      - docs/planning.md
  - The two papers:
      - docs/analyses.md
      - docs/beierholm2020.md
      - docs/charlton2023.md
  - Reference:
      - docs/glossary.md
      - docs/reference.md
      - docs/speed.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/development.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - same-dir
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
