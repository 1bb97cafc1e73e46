site_name: neutronid
site_description: From a digitizer's raw files to a named neutron source
site_dir: build/site
# Links name files, so that the built site can be read from a disk.
use_directory_urls: false

nav:
  - index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/new-detector.md
      - how-to/unknown-item.md
      - how-to/own-templates.md
      - how-to/shielded-source.md
      - how-to/array.md
      - how-to/declaration.md
      - how-to/spectrum-and-dose.md
      - how-to/reports.md
      - how-to/long-runs.md
      - how-to/classifiers.md
      - how-to/simulate.md
      - how-to/python.md
  - Methods:
      - methods/model.md
      - methods/waveforms.md
      - methods/physics.md
      - methods/coincidences.md
      - methods/unfolding.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/input-files.md
      - reference/detector-file.md
      - reference/sources.md
      - reference/results.md
      - reference/limits.md
  - Validation:
      - validation/index.md
      - validation/identification.md
      - validation/scenes.md
      - validation/waveforms.md
      - validation/physics.md
      - validation/arrays.md
      - validation/unfolding.md
      - validation/robustness.md
      - validation/speed.md
  - More:
      - extending.md
      - glossary.md

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]

markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks:
  - tools/manual/hooks.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The annotations carry the types, so the docstrings have none.
            docstring_options: { warn_missing_types: false }
            extensions: [tools/manual/keywords.py]
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            show_bases: false
            show_labels: false
            members_order: source
            show_root_full_path: false
            show_root_heading: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
