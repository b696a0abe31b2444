variables:
  # nicbench's repository, and the commit of it that judges this driver.
  NICBENCH_GIT: "@GIT@"
  NICBENCH_REV: "@REV@"

nicbench:
  image: rust:@RUST@-bookworm
  timeout: 60m
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  cache:
    key: nicbench-bookworm-$NICBENCH_REV
    paths: [target/tools]
    when: always
  script:
    # The one step that needs root. For the model alone, drop it and `,qemu --require qemu` below.
    - apt-get update && apt-get install -y --no-install-recommends qemu-system-x86
    - |
      : "${NICBENCH_GIT:?set it in .gitlab-ci.yml}" "${NICBENCH_REV:?set it in .gitlab-ci.yml}"
      test -x target/tools/bin/nicbench ||
        cargo install --locked --git "$NICBENCH_GIT" --rev "$NICBENCH_REV" --root target/tools nicbench
    # If you commit what `nicbench baseline` writes, only what is new fails.
    - |
      if [ -f nicbench-baseline.json ]; then set -- --baseline nicbench-baseline.json; fi
      target/tools/bin/nicbench run . --on model,qemu --require qemu "$@"
  artifacts:
    when: always
    paths: [nicbench-out]
    reports:
      junit: nicbench-out/junit.xml
