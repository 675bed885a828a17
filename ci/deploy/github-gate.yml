# Copy this to .github/workflows/ in a repository of Shohin's source. It compares each pull request with its base.
name: Shohin gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: shohin-gate-${{ github.ref }}
  cancel-in-progress: true

env:
  # SET: a shared runner is too noisy for the default budget of 5%. On a quiet one, leave this flag out.
  GATE_FLAGS: --budget 15
  ENGINE_FLAGS: --backend cpu

jobs:
  gate:
    # SET: your own runner's label, to gate a GPU.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          path: candidate
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: baseline
          persist-credentials: false
      - name: Build both
        run: |
          baseline/ci/start --version
          candidate/ci/start --version
      - name: Gate
        run: |
          read -ra gate_flags <<<"$GATE_FLAGS"
          read -ra engine_flags <<<"$ENGINE_FLAGS"
          mkdir -p "$RUNNER_TEMP/gate"
          candidate/build/shohin gate --baseline baseline/build/shohin \
            --db "$RUNNER_TEMP/gate/gate.db" --junit "$RUNNER_TEMP/gate/gate.xml" --summary "$GITHUB_STEP_SUMMARY" \
            "${gate_flags[@]}" -- "${engine_flags[@]}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shohin-gate
          path: ${{ runner.temp }}/gate
