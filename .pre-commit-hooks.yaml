- id: taskgraph
  name: taskgraph tasks file
  description: Stops unsettled clashes and newly broken graphs. Needs taskgraph to be installed.
  entry: hooks/pre-commit
  language: script
  files: (^|/)\.task(graph|master)/tasks/tasks\.json$
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]
