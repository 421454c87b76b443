site_name: linbandit-fast
site_description: Linear bandits for Python, with a Rust core
strict: true
theme:
  name: material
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
  - Earning while learning: [policies.md, self-scaling.md, production.md, evaluation.md]
  - Finding the best: [identification.md, model-free.md, soare.md, designs.md]
  - Experiments: [experiments.md, certify.md, tables.md, suggestion-model.md]
  - Research: [simulation.md, plugins.md]
  - Speed: [performance.md, search.md, posterior.md]
  - Look-up: [reference.md, format.md, architecture.md]
