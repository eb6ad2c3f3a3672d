site_name: nucleonym
site_description: Find and name every nucleus of a C. elegans larva

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - Start here:
      - first-worm.md
      - adult-heads.md
      - recordings.md
      - embryos.md
      - tubes.md
  - Manual:
      - correcting.md
      - postures.md
      - expression.md
      - figures.md
      - batches.md
      - comparing.md
      - gallery.md
      - atlases.md
      - formats.md
      - exchange.md
  - Reference:
      - reference/commands.md
      - reference/python.md
  - Methods:
      - methods/stacks.md
      - methods/detection.md
      - methods/naming.md
      - methods/verdict.md
      - methods/unnamed.md
      - methods/heads.md
      - methods/embryos.md
      - methods/posture.md
      - methods/fields.md
      - methods/measurement.md
      - methods/comparison.md
      - methods/traces.md
      - methods/solver.md
      - methods/recordings.md
      - methods/tubes.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/naming.md
      - benchmarks/verdict.md
      - benchmarks/postures.md
      - benchmarks/paper.md
      - benchmarks/stacks.md
      - benchmarks/detection.md
      - benchmarks/review.md
      - benchmarks/heads.md
      - benchmarks/embryos.md
      - benchmarks/atlases.md
      - benchmarks/screens.md
      - benchmarks/confounds.md
      - benchmarks/embryo-images.md
      - benchmarks/recordings.md
      - benchmarks/movies.md
      - benchmarks/tubes.md
      - benchmarks/speed.md
  - architecture.md

markdown_extensions: [attr_list, pymdownx.superfences, { toc: { permalink: true } }]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
