name: Self-test in Slicer

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  self-test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        slicer: ["5.10.0", "5.12.3"]
    steps:
      - uses: actions/checkout@v4

      - name: Install the libraries that Slicer needs, and a display
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin

      - name: Download Slicer
        env:
          VERSION: ${{ matrix.slicer }}
        run: |
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/slicer.tar.gz" \
            "https://download.slicer.org/download?os=linux&stability=release&version=$VERSION"
          tar --extract --gzip --strip-components 1 --file "$RUNNER_TEMP/slicer.tar.gz" --directory "$RUNNER_TEMP/slicer"

      - name: Run the self-test
        run: |
          xvfb-run --auto-servernum "$RUNNER_TEMP/slicer/Slicer" --no-splash --testing \
            --additional-module-paths "$GITHUB_WORKSPACE/PosteriorShapeModel" \
            --python-code "import slicer.testing; slicer.testing.runUnitTest([], 'PosteriorShapeModel')"
