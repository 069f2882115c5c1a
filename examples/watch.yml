# A nightly watch for GitHub Actions; see docs/watch.md. Copy it to .github/workflows/.
#
# It needs the secret ANTHROPIC_API_KEY, an evalbox.toml that names the executor `reviewer`, and a
# branch `watch` whose watch.toml has `publisher = "github-actions[bot]"`. The job that has the
# model's key cannot write to the repository, and the job that can has no key.
name: watch

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

concurrency: watch

permissions: {}

jobs:
  run:
    # Any runner that has evalbox, its sandbox and your reviewer.
    runs-on: [self-hosted, linux]
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: watch
          path: store
          persist-credentials: false
      - name: Run the lane
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TRIGGER: ${{ github.event_name == 'schedule' && 'scheduled' || 'manual' }}
        run: |
          evalbox watch run corpus --store store --lane nightly --trigger "$TRIGGER" \
            --revision "$GITHUB_SHA" --config evalbox.toml --executor reviewer \
            --max-cost 20 --max-attempt-cost 1
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: records
          path: |
            store/baselines
            store/records
            store/watch.toml

  publish:
    # Also after a run that failed: that is when the watchdog is needed.
    needs: run
    if: ${{ always() }}
    runs-on: [self-hosted, linux]
    permissions:
      contents: write
      issues: write
    steps:
      - uses: actions/checkout@v4
        with:
          ref: watch
      - uses: actions/download-artifact@v4
        continue-on-error: true
        with:
          name: records
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: evalbox watch publish --store .
      - name: Keep the records
        if: ${{ always() }}
        run: |
          git add --all -- . ':!runs'
          git -c user.name=evalbox -c user.email=evalbox@example.invalid commit --allow-empty -m "Watch"
          git push
