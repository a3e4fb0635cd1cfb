name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # scripts/setup installs Debian's packages.
    container:
      image: rust:1.95-bookworm
      # The tests of confinement run with user namespaces too, which Docker and Ubuntu deny by default.
      options: --init --shm-size 1g --privileged
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Prepare the container
        run: |
          git config --global --add safe.directory "$PWD"
          echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
          apt-get update
          apt-get install --yes python3-pip python3-venv
          rustup component add clippy rustfmt
      - run: .ci/run
