# A GitHub workflow for a library that uses prismo. Save it as .github/workflows/test.yml, and set
# PRISMO to the git URL that you install prismo from. For CUDA, add a row with your own GPU runner
# and the targets numpy,cuda, and install the cuda12 or cuda13 extra there.
#
# The second job runs the official suite on the Mac's GPU, which shows whether a failure there is
# your library's or the backend's. It fails where there is no Metal GPU, so leave PRISMO_FALLBACK
# unset. The module prismo.namespaces.mlx runs the suite on whatever MLX has.
name: Test

on: [push, pull_request]

permissions:
  contents: read

env:
  PRISMO: git+https://example.com/prismo.git

jobs:
  library:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            targets: numpy,strict,mlx
          - os: macos-15
            targets: numpy,metal
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "prismo-xp[test,mlx] @ $PRISMO" .
      - run: prismo info
      - run: pytest -rs --prismo-targets=${{ matrix.targets }}

  array-api-tests:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
        with:
          repository: data-apis/array-api-tests
          ref: 55fcc60179efa2680ddd6cd926ddf17b83530e2b
      - uses: actions/checkout@v4
        with:
          repository: data-apis/array-api
          ref: 5f847a3858875c682ae901aa22b0413bf24be9da
          path: array-api
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "prismo-xp @ $PRISMO" -r requirements.txt
      - run: pytest array_api_tests --max-examples 100 --derandomize --disable-deadline
        env:
          ARRAY_API_TESTS_MODULE: exec('import prismo; xp = prismo.namespace("metal")')
