name: nicbench

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read

env:
  # nicbench's repository, and the commit of it that judges this driver.
  NICBENCH_GIT: "@GIT@"
  NICBENCH_REV: "@REV@"

jobs:
  nicbench:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The one step that needs root. For the model alone, drop it and `,qemu --require qemu` below.
      - name: Install QEMU
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends qemu-system-x86

      - name: Install Rust
        run: rustup toolchain install @RUST@ --profile minimal && rustup default @RUST@

      - name: Restore nicbench
        id: nicbench
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/nicbench
          key: nicbench-ubuntu-24.04-${{ env.NICBENCH_REV }}

      - name: Install nicbench
        if: steps.nicbench.outputs.cache-hit != 'true'
        run: |
          : "${NICBENCH_GIT:?set it in this workflow}" "${NICBENCH_REV:?set it in this workflow}"
          cargo install --locked --git "$NICBENCH_GIT" --rev "$NICBENCH_REV" nicbench

      # Now, since a job that has findings would not save it at its end.
      - name: Save nicbench
        if: steps.nicbench.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cargo/bin/nicbench
          key: ${{ steps.nicbench.outputs.cache-primary-key }}

      # If you commit what `nicbench baseline` writes, only what is new fails.
      - name: Test the driver
        run: |
          if [ -f nicbench-baseline.json ]; then set -- --baseline nicbench-baseline.json; fi
          nicbench run . --on model,qemu --require qemu "$@"

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: nicbench-out
          path: nicbench-out
          if-no-files-found: ignore
