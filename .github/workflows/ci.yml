name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.target }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: ${{ github.event_name == 'schedule' && 240 || 45 }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            target: mlx
            container: python:3.11-bookworm # .ci/arm64 needs Debian's packages.
          - os: macos-15 # arm64
            target: metal
    env:
      # Each change gets the same examples; each night gets many new ones.
      EXAMPLES: ${{ github.event_name == 'schedule' && 3000 || 200 }}
      SEED: ${{ github.event_name == 'schedule' && github.run_id || 0 }}
      TARGET: ${{ matrix.target }}
      # PyPI has only the CUDA build for Linux.
      TORCH_INDEX: ${{ matrix.target == 'mlx' && 'https://download.pytorch.org/whl/cpu' || '' }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: prismo
      - name: Check out the official suite
        uses: actions/checkout@v4
        with:
          repository: data-apis/array-api-tests
          ref: 55fcc60179efa2680ddd6cd926ddf17b83530e2b
          path: array-api-tests
      - name: Check out the standard that it reads
        uses: actions/checkout@v4
        with:
          repository: data-apis/array-api
          ref: 5f847a3858875c682ae901aa22b0413bf24be9da
          path: array-api-tests/array-api
      - uses: actions/setup-python@v5
        if: ${{ !matrix.container }}
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # A container sees the workspace at another path than `github.workspace`.
      - run: PRISMO_ARRAY_API_TESTS=$PWD/array-api-tests bash prismo/.ci/run "$TARGET"
      - name: Time the Metal kernels
        if: matrix.target == 'metal'
        run: |
          pip install ./prismo pytest torch
          python prismo/tests/benchmarks/gpu.py metal --size 16777216

  versions:
    name: Python ${{ matrix.python }} ${{ matrix.dependencies }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - python: "3.13"
            dependencies: ""
          - python: "3.11"
            dependencies: lowest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/versions python ${{ matrix.dependencies }}
