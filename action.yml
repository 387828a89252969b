name: taskgraph merge check
description: Fails a pull request if the merge button would get the tasks file wrong.
inputs:
  project:
    description: The folder that holds .taskgraph or .taskmaster.
    default: .
  base:
    description: The branch that would be merged into.
    default: origin/${{ github.base_ref }}
  head:
    description: The commit that would be merged.
    default: ${{ github.event.pull_request.head.sha }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.15"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PROJECT: ${{ inputs.project }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/taskgraph"
        "$RUNNER_TEMP/taskgraph/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        "$RUNNER_TEMP/taskgraph/bin/taskgraph" validate --project "$PROJECT" --merge "$BASE" "$HEAD"
