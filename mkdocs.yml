# Build with `make docs`. It gathers the pages in build/pages, laid out as in the repository, so
# that the same links work in both places.
site_name: agent-statemachine
docs_dir: build/pages
site_dir: build/site
strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Its fonts would come from the network.
  features: [content.code.copy, navigation.footer, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search:
      separator: '[\s\-.,:()`"/]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

extra_css: [docs/site/site.css]
extra_javascript: [docs/site/viewer.js, docs/site/pictures.js]

hooks: [docs/site_hooks.py]

nav:
  - Overview: README.md
  - Contents: docs/index.md
  - Quick starts:
      - Embed the engine: docs/start-embedding.md
      - Govern an agent: docs/start-governing.md
      - Write a machine: docs/start-designing.md
      - Review a machine: docs/start-reviewing.md
  - Guides:
      - Embedding:
          - The engine: docs/engine.md
          - Steps, outputs and consumers: docs/steps.md
          - Stores: docs/stores.md
          - Your own transaction: docs/host-transaction.md
          - Tools for a model: docs/model-tools.md
          - Running it in production: docs/production.md
          - Editing a machine that has agents: docs/edits.md
          - Type-checking a host: docs/stubs.md
      - Watching agents:
          - The live office: docs/serve.md
          - The office page: docs/page.md
          - Notices and metrics: docs/notices.md
          - Reports: docs/report.md
          - Replaying events: docs/run.md
          - States in Claw3D: docs/claw3d.md
      - Connecting agents:
          - Claude Code, Codex and Gemini CLI: docs/coding-agents.md
          - Gateway traffic: docs/gateway.md
          - Hermes: docs/hermes.md
          - Hermes' hooks: docs/hermes-hooks.md
          - Writing a provider: docs/providers.md
      - Designing:
          - Designing a machine: docs/designing.md
          - Variants: docs/variants.md
          - Commands: docs/commands.md
          - Tasks: docs/tasks.md
          - Calendars: docs/calendars.md
          - Machines that work together: docs/together.md
          - Scenarios: docs/scenarios.md
          - Checking and proving: docs/checking.md
          - Warnings: docs/warnings.md
          - Your editor: docs/editor.md
      - Reviewing:
          - Diagrams and cards: docs/diagrams.md
          - The forecast: docs/forecast.md
          - Reviewing a change: docs/diff.md
          - A review page: docs/review.md
          - Back-testing a change: docs/backtest.md
          - Exchange with other tools: docs/exchange.md
      - Shipped machines:
          - Office: docs/office.md
          - Attention: docs/attention.md
          - A Discord bot: docs/discord.md
          - Delegation: docs/delegation.md
          - Council: docs/council.md
  - Reference:
      - Glossary: docs/glossary.md
      - The definition language: docs/language.md
      - Expressions and actions: docs/expressions.md
      - Python API: docs/api.md
      - HTTP API: docs/http.md
      - Limits: docs/limits.md
      - Performance: docs/performance.md
      - Architecture: docs/architecture.md
      - Changelog: CHANGELOG.md
  - Diagrams:
      - diagrams/office/README.md
      - diagrams/attention/README.md
      - diagrams/delegation/README.md
      - diagrams/role/README.md
      - diagrams/council/README.md
