# The only definition of the deployments. `python -m infra.setup` fills in the settings and applies it.
name: scen

# Workers have SCEN installed. Without this, Prefect would send them to the deploying machine's folder.
pull: []

definitions:
  job_variables: &job_variables
    env:
      DO_NOT_TRACK: "1"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      # The automation for lost workers listens for these.
      PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"
  coordinator: &coordinator
    tags: [scen]
    work_pool:
      name: "{{ $SCEN_CPU_POOL }}"
      job_variables: *job_variables
    parameters:
      store: "{{ $SCEN_STORE }}"

deployments:
  - <<: *coordinator
    name: stage
    entrypoint: scen_flows.pipelines.stage
    concurrency_limit: 2

  - <<: *coordinator
    name: train
    entrypoint: scen_flows.pipelines.train
    concurrency_limit: 4
    schedules:
      - slug: nightly
        cron: "{{ $SCEN_NIGHTLY_CRON }}"
        timezone: "{{ $SCEN_NIGHTLY_TIMEZONE }}"
        active: "{{ $SCEN_NIGHTLY_ACTIVE }}"
        parameters:
          dataset:
            uri: "{{ $SCEN_NIGHTLY_DATASET }}"
          training:
            # A placeholder gives text, which the server then parses.
            __prefect_kind: json
            value: "{{ $SCEN_NIGHTLY_TRAINING }}"

  - <<: *coordinator
    name: search
    entrypoint: scen_flows.pipelines.search
    concurrency_limit: 2

  - <<: *coordinator
    name: ablate
    entrypoint: scen_flows.pipelines.ablate
    concurrency_limit: 2

  - <<: *coordinator
    name: evaluate
    entrypoint: scen_flows.pipelines.evaluate
    concurrency_limit: 4

  - <<: *coordinator
    name: publish
    entrypoint: scen_flows.pipelines.publish
    concurrency_limit: 1

  - name: job
    entrypoint: scen_flows.pipelines.job
    tags: [scen]
    concurrency_limit: 32
    work_pool:
      name: "{{ $SCEN_GPU_POOL }}"
      job_variables: *job_variables
