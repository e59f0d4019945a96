# The office of office_runtime.py. A model does each job, and a deploy waits for a person.
extends: office

params:
  run_limit: {employee: 1}      # so an agent has one job at a time
  lost_after: 365d              # a job is not dropped while the office is shut

enums:
  Stage: [new, planned, asked, approved, settled]

vars:
  job: str
  title: str
  stage: {type: Stage, initial: new}
  failures: int

commands:
  plan:
    by: model
    description: Say how you will do the job.
    fields: {steps: str}
  deploy: {by: model, description: "Deploy to production, once a person has approved."}
  finish: {by: model, description: Report the job as done.}
  approve: {by: person, description: Let the deploy go ahead.}
  deny: {by: person, description: Do not deploy.}

tasks:
  work:
    description: The model works on the job.
    args: {title: str, failures: int}
    timeout: 5m
  release:
    description: The deploy itself.
    args: {job: str}
    timeout: 1m
    attempts: 3

outputs:
  job_finished: {job: str}

record:
  - on: run.assign
    do: [job = event.run, title = event.note or event.run, stage = 'new', failures = 0]
  - on: [approvals.expired, approval.resolved]
    when: stage == 'asked' and job not in approvals
    description: No person gave `approve` or `deny`, so the model may ask again.
    do: [stage = 'planned']

states:
  engaged:
    # A wait or a cool-down cancels the model's run, and a new one starts afterwards.
    invoke: {id: model, task: work, data: {title: "{title}", failures: "{failures}"}}
    transitions:
      - on: plan
        when: stage == 'new'
        do:
          - stage = 'planned'
          - {send: run.progressed, data: {run: "{job}", note: "{title}: {event.steps}"}}
      - on: deploy
        when: stage == 'planned'
        do:
          - stage = 'asked'
          - {send: approval.requested, data: {approval: "{job}", run: "{job}", note: "{title}"}}
      - on: finish
        when: stage == 'planned' or stage == 'settled'
        do:
          - {send: run.finished, data: {run: "{job}"}}
          - {emit: job_finished, data: {job: "{job}"}}
      - {when: stage == 'approved', to: deploying}
      - on: [error.invoke.model, done.invoke.model]
        description: The model failed, or stopped with the job unfinished.
        do:
          - failures += 1
          - failure = event.error or 'The model stopped early'
          - cooling_from = 'recent_failure'
          - cooldown.start(cooldown_time)

  steady:
    states:
      deploying:
        shows: focused
        reason: task_active
        note: "Approved: {title}"
        invoke: {id: release, task: release, data: {job: "{job}"}}
        transitions:
          - {on: done.invoke.release, to: engaged, do: [stage = 'settled']}
          - on: error.invoke.release
            description: Another try needs another approval.
            to: engaged
            do: [stage = 'planned', failure = event.error, cooldown.start(cooldown_time)]

  paused:
    transitions:
      - on: approve
        when: stage == 'asked'
        do:
          - stage = 'approved'
          - {send: approval.resolved, data: {approval: "{job}", approved: true}}
      - on: deny
        when: stage == 'asked'
        do:
          - stage = 'settled'
          - {send: approval.resolved, data: {approval: "{job}", approved: false}}

properties:
  only_a_person_approves_a_deploy:
    never: stage == 'approved' and before(stage != 'approved')
    except: approve
