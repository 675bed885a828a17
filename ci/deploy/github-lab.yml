# Copy this to .github/workflows/. It runs a suite on each of your machines, and merges their results into one report.
name: Shohin lab

on:
  workflow_dispatch:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

concurrency: shohin-lab

env:
  # SET: the repository of Shohin's source, and a branch, tag or commit. A private one needs a `token` in each checkout.
  SHOHIN_REPOSITORY: OWNER/shohin
  SHOHIN_REF: main

jobs:
  lab:
    strategy:
      fail-fast: false
      matrix:
        # SET: a runner's label, and its suite. Paths start in your repository; Shohin's is under shohin/.
        include:
          - {machine: jetson, suite: shohin/suites/lab/jetson.json}
          - {machine: mac, suite: shohin/suites/lab/mac.json}
    runs-on: [self-hosted, "${{ matrix.machine }}"]
    timeout-minutes: 360
    env:
      SHOHIN_MACHINE: ${{ matrix.machine }}
      SUITE: ${{ matrix.suite }}
    steps:
      # Neither checkout cleans its folder, so the previous night's build is reused.
      - uses: actions/checkout@v4
        with:
          clean: false
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.SHOHIN_REPOSITORY }}
          ref: ${{ env.SHOHIN_REF }}
          path: shohin
          clean: false
          persist-credentials: false
      - name: Run the suite
        run: |
          mkdir -p "$RUNNER_TEMP/lab"
          shohin/ci/start lab "$SUITE" --db "$RUNNER_TEMP/lab/$SHOHIN_MACHINE.db" \
            --label "$SHOHIN_MACHINE, run $GITHUB_RUN_NUMBER"
      # A failed or interrupted run keeps what it had finished.
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: lab-${{ matrix.machine }}
          path: ${{ runner.temp }}/lab
          overwrite: true

  merge:
    needs: lab
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.SHOHIN_REPOSITORY }}
          ref: ${{ env.SHOHIN_REF }}
          path: shohin
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: lab-*
          path: machines
          merge-multiple: true
      - name: Merge and report
        run: |
          mkdir merged
          shohin/ci/start merge machines/*.db --db merged/lab.db
          shohin/build/shohin report --db merged/lab.db -o merged/report.html
          { echo '```'; shohin/build/shohin runs --db merged/lab.db -n 200; echo '```'; } >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: shohin-lab
          path: merged
          overwrite: true
