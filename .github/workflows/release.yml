name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  AWS_LC_SYS_PREBUILT_NASM: 1
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners, since a binary needs at least the C library that it was built with.
          - { system: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { system: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { system: macos-latest, target: aarch64-apple-darwin }
          - { system: macos-latest, target: x86_64-apple-darwin }
          - { system: windows-2022, target: x86_64-pc-windows-msvc }
          - { system: windows-2022, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target ${{ matrix.target }}
      - run: scripts/release "$GITHUB_REPOSITORY" --tag "$GITHUB_REF_NAME" --artifacts local --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/release-files/

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      # The installers take their checksums from these builds' manifests.
      - uses: actions/download-artifact@v4
        with:
          path: target/distrib/
          merge-multiple: true
      - run: scripts/release "$GITHUB_REPOSITORY" --tag "$GITHUB_REF_NAME" --artifacts global
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes target/release-files/* THIRD-PARTY-NOTICES.txt
        env:
          GH_TOKEN: ${{ github.token }}
