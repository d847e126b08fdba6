# The only definition of the deployments. `python -m infra.setup` fills in the settings and applies it.
name: scen

# Workers have SCEN installed. Without this, Prefect would send them to the deploying machine's folder.
pull: []

definitions:
  job_variables: &job_variables
    env:
      DO_NOT_TRACK: "1"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL: INFO
      # infra.watchdog watches the deployments that have these.
      SCEN_LOST_SECONDS: "{{ $SCEN_LOST_SECONDS }}"
      SCEN_POD_WAIT_SECONDS: "{{ $SCEN_POD_WAIT_SECONDS }}"
  coordinator: &coordinator
    tags: [scen]
    schedules: [] # Prefect then keeps those that the server has.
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

  - <<: *coordinator
    name: compare
    entrypoint: scen_flows.pipelines.compare
    concurrency_limit: 2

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
    name: refit
    entrypoint: scen_flows.pipelines.refit
    concurrency_limit: 2

  - <<: *coordinator
    name: promote
    entrypoint: scen_flows.pipelines.promote
    concurrency_limit: 2

  - <<: *coordinator
    name: tag
    entrypoint: scen_flows.pipelines.tag
    concurrency_limit: 2

  - <<: *coordinator
    name: publish
    entrypoint: scen_flows.pipelines.publish
    concurrency_limit: 1

  - name: job
    entrypoint: scen_flows.pipelines.job
    tags: [scen]
    schedules: []
    concurrency_limit: 32
    work_pool:
      name: "{{ $SCEN_GPU_POOL }}"
      job_variables: *job_variables
