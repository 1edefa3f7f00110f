name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        run: |
          version=$(cargo pkgid | sed 's/.*[#@]//')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but Cargo.toml says $version"
            exit 1
          fi

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  build:
    needs: version
    strategy:
      matrix:
        include:
          # Static musl binaries run on any distribution, whatever its libc.
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: win32-x64, runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/mcp-triage${{ matrix.platform == 'win32-x64' && '.exe' || '' }}
      # Windows users then need no Visual C++ runtime, and the runner needs no assembler.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      # Some text files are compiled in, and must be the same bytes on every platform.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the Rust that CI tests with
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET" --no-self-update
          rustup default "$rust"
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --release --locked --target "$TARGET"
      - name: Enable and uninstall in a throw-away project
        run: |
          program=$PWD/$BINARY
          cd "$(mktemp -d)"
          echo '{ "mcp": { "github": { "type": "local", "command": ["true"] } } }' >before
          cp before opencode.json
          "$program" enable --offline
          grep -qF '"github_**": false' opencode.json
          "$program" uninstall --yes
          cmp before opencode.json
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  # Everything is assembled before anything is published, because a version cannot be reused.
  assemble:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: "*-{x64,arm64}"
          path: binaries
      - run: .github/archive "${GITHUB_REF_NAME#v}" binaries dist/archives
      - name: Pack for npm
        run: |
          given=()
          for folder in binaries/*; do
            given+=("${folder##*/}=$(echo "$folder"/mcp-triage*)")
          done
          node npm/pack.mjs dist/npm "${given[@]}"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  github:
    needs: assemble
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release create "$GITHUB_REF_NAME" archives/* --verify-tag --generate-notes \
            --prerelease=${{ contains(github.ref_name, '-') }}

  crate:
    needs: assemble
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # CI has installed the packaged crate, so no build script has to run beside the token.
      - run: cargo publish --locked --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}

  npm:
    needs: assemble
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - name: Publish the binaries, then the package that depends on them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          DIST_TAG: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
        run: |
          registry=$(npm config get registry)
          echo "${registry#https:}:_authToken=\${NPM_TOKEN}" >>~/.npmrc
          version=${GITHUB_REF_NAME#v}
          for tarball in ./npm/mcp-triage-[a-z]*.tgz "./npm/mcp-triage-$version.tgz"; do
            name=$(basename "$tarball" "-$version.tgz")
            # A second attempt skips what the first one published.
            if [[ $(npm view "$name@$version" version 2>/dev/null) != "$version" ]]; then
              npm publish "$tarball" --tag "$DIST_TAG"
            fi
          done
