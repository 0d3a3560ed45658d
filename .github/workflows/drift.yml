# The clients release often. This shows within a week when one of them has moved away from chatport.
name: Newest clients

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  lab:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      LAB_CLIENTS: /tmp/chatport-lab
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update -qq && sudo apt-get install -qq -y ripgrep
      # The lab seals each client in namespaces of its own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup update stable
      - run: cargo build --locked
      - run: tests/lab/lab install --latest
        # A login shell has micromamba on its PATH.
        shell: bash -el {0}
      - run: tests/lab/matrix target/debug/chatport --ring
      - run: LAB_OPENCODE=v2 tests/lab/matrix target/debug/chatport --ring -f opencode codex
        if: ${{ !cancelled() }}
