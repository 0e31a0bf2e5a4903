# Copy this file to .github/workflows/. When someone who can write to the
# repository labels an issue "muster", its text becomes a pull request.
name: Muster

on:
  issues:
    types: [labeled]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  # People with the triage role can add a label, and so can anyone's issue form.
  authorize:
    if: github.event.label.name == 'muster'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - name: Require write access
        id: check
        env:
          TOKEN: ${{ github.token }}
        run: |
          url="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/collaborators/$GITHUB_ACTOR/permission"
          permission=$(echo "Authorization: Bearer $TOKEN" | curl -gfsS -H @- "$url" | jq -r .permission)
          if [[ $permission != admin && $permission != write ]]; then
            echo "::error::$GITHUB_ACTOR cannot write to this repository, and so cannot start Muster."
            exit 1
          fi

  muster:
    needs: authorize
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    concurrency: muster-${{ github.event.issue.number }}
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false

      # Set up your project's own toolchain here, if the runner lacks it.

      - name: Install Muster and its sandbox
        run: |
          go install github.com/muster/muster/cmd/muster@latest
          sudo apt-get update
          sudo apt-get install -y bubblewrap
          # Ubuntu 24.04 keeps user namespaces from bubblewrap. This machine serves only this job.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Do the task, and open a pull request
        id: task
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          MUSTER_GIT_TOKEN: ${{ github.token }}
        run: |
          # The output quotes the issue and the agent, whose lines the runner must not obey.
          marker=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$marker"
          trap 'echo "::$marker::"' EXIT
          # The text goes from the event's file to standard input, and no shell reads it.
          jq -r '.issue | .title, "", .body // ""' "$GITHUB_EVENT_PATH" |
            muster "do" - --repo "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" --pr --yes \
              --budget 5 --sandbox bwrap --events "$RUNNER_TEMP/events.jsonl" 2>&1

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: muster-events-${{ github.run_attempt }}
          path: ${{ runner.temp }}/events.jsonl
          if-no-files-found: ignore
