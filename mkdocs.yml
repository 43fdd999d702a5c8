site_name: bayesfda
site_description: Bayesian regression of a scalar on curves
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Getting started: index.md
  - Tutorials:
      - A calibration, from files to deployment: tutorials/calibration.md
      - Where is the effect?: tutorials/where.md
      - A study with repeated visits: tutorials/study.md
      - The Bayesian workflow: tutorials/workflow.md
  - Guide:
      - What X can be: inputs.md
      - Choosing a model: choosing.md
      - The models: models.md
      - "The best predictions: Flexible": flexible.md
      - Smoothing and λ: smoothing.md
      - Comparing models: comparing.md
      - Validating a calibration: validating.md
      - Updating a calibration: updating.md
      - Reading ω: omega.md
      - Real studies: studies.md
      - Preprocessing: preprocessing.md
      - Gaps, noise and unequal lengths: unclean-curves.md
      - Groups: groups.md
      - Replicate scans: replicates.md
      - Classes: classes.md
      - Outcomes and weights: outcomes.md
      - ArviZ and the prior: arviz.md
      - Sampling: sampling.md
      - The Laplace engine: laplace.md
      - Large data: large-data.md
  - Files:
      - Reading tables: files.md
      - Command line and report: command-line.md
      - Saving: saving.md
      - Deploying a calibration: deploying.md
  - Reference:
      - Glossary: glossary.md
      - Plots: gallery.md
      - API: api.md
      - Coming from other packages: migrating.md
      - Benchmarks: benchmarks.md
      - Further checks: checks.md
      - Limits: limits.md
      - Extending: extending.md
      - Architecture: architecture.md
      - Changelog: changelog.md
exclude_docs: "*.py"
hooks: [docs/hooks.py]
markdown_extensions:
  - pymdownx.arithmatex: {generic: true, tex_inline_wrap: ["", ""], tex_block_wrap: ["", ""]}
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
