site_name: linbandit-fast
site_description: Linear bandits for Python, with a Rust core
strict: true
theme:
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Some methods are native and settings are descriptors, so the source alone is not enough.
            force_inspection: true
            docstring_style: null
            extensions: [.ci/fence_examples.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - For engineers: [bandit.md, production.md, evaluation.md, policies.md, posterior.md]
  - For researchers: [simulation.md, plugins.md, identification.md, spaces.md, designs.md]
  - For experimenters: [experiments.md, certify.md, tables.md]
  - Methods and proofs:
      - methods/effects.md
      - methods/self-scaling.md
      - methods/search.md
      - methods/evaluation.md
      - methods/guarantees.md
      - methods/model-free.md
      - methods/soare.md
      - methods/designs.md
      - methods/suggestion.md
  - measurements.md
  - Look-up: [reference.md, format.md, architecture.md]
