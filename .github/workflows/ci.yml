name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/nvmeof-bridge
            ~/.cache/ccache
          key: tools-${{ hashFiles('Makefile') }}-${{ github.sha }}
          restore-keys: tools-${{ hashFiles('Makefile') }}-
      - run: .ci/run
