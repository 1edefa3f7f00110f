name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # `.ci/packages` has Cargo clone this checkout, so it must not be shallow.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      # A newer compiler's lints would fail a change that did not cause them.
      - name: Install the oldest supported Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --component clippy,rustfmt
          rustup default "$rust"
      - run: .ci/run
