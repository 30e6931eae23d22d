site_name: modelorder
theme: readthedocs
exclude_docs: example.py
validation:
  anchors: warn
nav:
  - index.md
  - Tutorials: [signals.md, uneven-times.md, tables.md, models.md, large-data.md, studies.md]
  - Guides: [criteria.md, input.md, methods.md, sinusoid-rule.md, rank-rule.md, migrating.md]
  - Measurements: [accuracy.md, speed.md, papers.md]
  - reference.md
  - development.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_root_heading: true
            show_source: false
            inherited_members: true
            heading_level: 3
