# Builds one abi3 wheel for each platform, and the sdist. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal
      # On Linux, zig links against an old glibc, so that the wheel runs on old systems too.
      - run: pip install "maturin[zig]"
      - run: maturin build --release --locked --out dist ${{ runner.os == 'Linux' && '--zig' || '' }}
      - name: Run the wheel
        shell: bash
        run: |
          pip install dist/*.whl
          linbandit compare --horizon 1000 --runs 2
          pip install "$(ls dist/*.whl)[all]"
          bash .ci/try-install
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install maturin && maturin sdist --out dist
      - name: Build from the sdist, and run it
        run: |
          pip install "$(ls dist/*.tar.gz)[all]"
          bash .ci/try-install
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist
