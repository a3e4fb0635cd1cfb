# A tag such as v0.1.0 publishes that version. Nothing is published until everything has been tested and built.
# The environment `release` needs the secrets CARGO_REGISTRY_TOKEN and NPM_TOKEN, and to be PyPI's trusted publisher.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  binaries:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # An older glibc than the runner's, so that the binary runs on more systems.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - name: Build
        run: |
          cargo build --locked --release --package sandgate
          test "$(target/release/sandgate --version)" = "sandgate ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          name=sandgate-$GITHUB_REF_NAME-$(uname -m)-linux
          mkdir -p "$name/completions"
          cp -R target/release/sandgate LICENSE README.md docs deploy "$name"
          for shell in bash fish zsh; do "$name/sandgate" completions $shell >"$name/completions/sandgate.$shell"; done
          tar --create --gzip --file "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: sandgate-*.tar.gz

  packages:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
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
          apt-get update
          apt-get install --yes python3-pip python3-venv
      - run: scripts/test-install
      - run: scripts/package-sdks dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdks
          path: dist

  image:
    needs: [test, binaries, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Build it, and call a skill through the Compose file
        working-directory: deploy
        run: |
          SANDGATE_KEY=$(openssl rand -hex 24) POSTGRES_PASSWORD=$(openssl rand -hex 24)
          SANDGATE_STORE_KEY=$(openssl rand -hex 32)
          export SANDGATE_KEY SANDGATE_STORE_KEY POSTGRES_PASSWORD
          docker compose up --build --wait
          curl --fail --retry 10 --retry-all-errors --header "Authorization: Bearer $SANDGATE_KEY" \
            --data '{"expression": "6 * 7"}' http://127.0.0.1:8080/api/v1/tools/calc__evaluate | grep '"42"'
          docker compose down --volumes
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for tag in "${GITHUB_REF_NAME#v}" latest; do
            docker tag sandgate-gateway-1 "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
            docker push "ghcr.io/${GITHUB_REPOSITORY,,}:$tag"
          done

  crates:
    needs: image
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    environment: release
    env:
      CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
    steps:
      - uses: actions/checkout@v5
      - run: cargo publish --locked --workspace
      - run: cargo publish --manifest-path sdk/rust/macros/Cargo.toml
      - run: cargo publish --manifest-path sdk/rust/Cargo.toml

  pypi:
    needs: image
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: sdks
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: python

  npm:
    needs: image
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: sdks
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          registry-url: https://registry.npmjs.org
      - run: npm publish ./javascript/sandgate-*.tgz
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}

  announce:
    needs: [crates, pypi, npm]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          merge-multiple: true
      - name: Make the release, with the binaries
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum sandgate-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes sandgate-*.tar.gz SHA256SUMS
