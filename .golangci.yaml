version: "2"
linters:
  enable: [errorlint, testifylint, depguard, misspell, unconvert]
  settings:
    misspell:
      # Misspellings that TransferBench prints and that parsers of its output match.
      ignore-rules: [mulitple, tranfers, characaters, simultaenous]
    depguard:
      rules:
        topology:
          files: ["**/pkg/topology/*.go", "!$test"]
          list-mode: lax
          allow: [transferbench/internal/sysfs]
          deny: [{pkg: transferbench/, desc: topology is plain data at the bottom}]
        transfer:
          files: ["**/pkg/transfer/*.go", "!$test"]
          list-mode: lax
          allow: [transferbench/pkg/topology, transferbench/pkg/settings]
          deny: [{pkg: transferbench/, desc: the vocabulary is free of hardware}]
        collective:
          files: ["**/pkg/collective/**", "!$test"]
          deny:
            - {pkg: transferbench/pkg/transfer, desc: the collective layer knows nothing of transfers}
            - {pkg: transferbench/internal/gpu, desc: the collective layer knows nothing of GPUs}
        below-lockstep:
          files: ["**/internal/executor/**", "**/internal/gpu/**", "**/internal/host/**", "**/internal/memory/**", "**/pkg/nic/**", "**/pkg/pod/**", "**/hip/**", "**/cuda/**", "!$test"]
          deny:
            - {pkg: transferbench/pkg/collective, desc: only the coordinator drives the ranks}
            - {pkg: transferbench/pkg/coordinator, desc: imports point towards the hardware}
        measuring:
          files: ["**/pkg/**", "**/internal/executor/**", "!$test"]
          deny:
            - {pkg: transferbench/internal/report, desc: measuring does not print}
            - {pkg: transferbench/internal/session, desc: measuring does not print}
        vendors:
          files: ["$all", "!**/internal/backend/**", "!**/internal/testenv/**", "!$test"]
          deny:
            - {pkg: transferbench/hip, desc: ask the device interface}
            - {pkg: transferbench/cuda, desc: ask the device interface}
        product:
          files: ["$all", "!**/internal/testenv/**", "!**/test/**", "!$test"]
          deny: [{pkg: transferbench/internal/testenv, desc: test code is not shipped}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
