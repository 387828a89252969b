- id: taskgraph
  name: taskgraph tasks file
  description: Stops unsettled clashes and newly broken graphs. Needs taskgraph to be installed.
  entry: hooks/framework
  language: script
  files: (^|/)\.task(graph|master)/tasks/tasks\.json$
  require_serial: true
  stages: [pre-commit, pre-merge-commit]
