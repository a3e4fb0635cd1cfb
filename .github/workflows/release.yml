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
          cp -R target/release/sandgate LICENSE README.md CHANGELOG.md docs deploy "$name"
          for shell in bash fish zsh; do "$name/sandgate" completions $shell >"$name/completions/sandgate.$shell"; done
          tar --create --gzip --file "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: sandgate-*.tar.gz

  packages:
    needs: binaries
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
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          merge-multiple: true
          path: binaries
      - name: Pack the SDKs and each binary, for PyPI and npm
        run: |
          scripts/package-sdks dist
          for archive in binaries/*.tar.gz; do
            tar --extract --file "$archive" --directory binaries
            scripts/package-gateway "${archive%.tar.gz}/sandgate" dist
          done
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist

  try-packages:
    needs: packages
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, cpu: x64 }
          - { runner: ubuntu-24.04-arm, cpu: arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Call a skill through each package that will be published
        env:
          CPU: ${{ matrix.cpu }}
        run: |
          version=${GITHUB_REF_NAME#v}
          python3 -m venv venv
          venv/bin/pip install --no-index --find-links python "sandgate==$version"
          npm install --global --prefix npm --offline \
            "./javascript/sandgate-$version.tgz" "./javascript/sandgate-linux-$CPU-$version.tgz"
          for command in venv/bin/sandgate npm/bin/sandgate; do
            test "$($command call calc__evaluate '{"expression": "6 * 7"}')" = 42
          done

  image:
    needs: [test, try-packages]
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
      # crates.io takes five new crates at once, and then one every ten minutes, so a first release takes some hours.
      # Cargo neither waits for that nor skips a crate that is already published.
      - name: Publish the crates that are missing
        shell: bash
        run: |
          is_published() {
            curl --silent --retry 5 "https://index.crates.io/${1:0:2}/${1:2:2}/$1" |
              grep --fixed-strings "\"vers\":\"${GITHUB_REF_NAME#v}\"" >/dev/null
          }
          # Takes an option for Cargo, and the manifests of the crates.
          publish() {
            local manifest name missing=()
            for manifest in "${@:2}"; do
              name=$(grep --max-count 1 '^name = ' "$manifest" | cut --delimiter '"' --fields 2)
              is_published "$name" || missing+=(--package "$name")
            done
            ((${#missing[@]})) || return 0
            cargo publish "$1" "${missing[@]}" 2>&1 | tee "$RUNNER_TEMP/publish.log" && return
            grep --quiet "429 Too Many Requests" "$RUNNER_TEMP/publish.log" || exit 1
            sleep 600
            publish "$@"
          }
          publish --locked host/*/Cargo.toml adapters/*/Cargo.toml
          for manifest in sdk/rust/macros/Cargo.toml sdk/rust/Cargo.toml; do
            publish "--manifest-path=$manifest" "$manifest"
          done

  pypi:
    needs: image
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: python
          skip-existing: true

  npm:
    needs: image
    runs-on: ubuntu-24.04
    environment: release
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          registry-url: https://registry.npmjs.org
      # The binaries go first, since an install that cannot find an optional dependency leaves it out.
      - run: |
          for file in ./javascript/sandgate-linux-*.tgz ./javascript/sandgate-[0-9]*.tgz; do npm publish "$file"; done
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
