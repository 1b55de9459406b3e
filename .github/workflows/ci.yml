name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    # Debian has Chromium as a plain package, and the sandbox's tests need to make namespaces.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-latest
          - system: windows-latest
            powershell: pwsh
          - system: windows-latest
            powershell: powershell
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    env:
      AWS_LC_SYS_PREBUILT_NASM: 1
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy
      - run: cargo clippy --locked --all-targets -- -D warnings
      - if: runner.os == 'macOS'
        run: npm install --global @modelcontextprotocol/server-filesystem @modelcontextprotocol/server-everything @playwright/mcp
      # Both images come with Google Chrome, git, OpenSSL, Python and PowerShell, which is all else that the tests need.
      - if: runner.os == 'macOS'
        run: cargo test --locked --no-fail-fast -- --include-ignored
      - if: runner.os == 'Windows'
        run: cargo test --locked --no-fail-fast -- --include-ignored
        # Under Git's bash, the tests would find its Unix programs on PATH.
        shell: pwsh
        env:
          TEST_POWERSHELL: ${{ matrix.powershell }}
