# Each preset lists what differs from the defaults of the method `scen`.
default: {}

fast: &fast
  features.backbone: resnet18
  model.axes: null
  model.linear: false
  model.noise: 0
  tune.stages: 6
  tune.size: 128

paper: &paper
  <<: *fast
  features.size: 224
  features.crop: true
  features.layers: last
  model.hidden: 1024
  model.width: 300
  model.stm_hidden: 256
  model.standardise: false
  model.layer_norm: false
  model.dropout: 0
  model.plausibility: false
  contrast.tau_state: 0.1
  contrast.tau_object: 0.1
  contrast.negatives: 10
  contrast.positives: dataset
  loss.alpha: 0.1
  loss.beta: 0.1
  loss.contrast: 1
  loss.adversarial: 1
  loss.joint: false
  loss.label_smoothing: 0
  train.epochs: 100
  train.min_steps: 1
  train.batch_size: 128
  train.virtual_share: 1
  train.learning_rate: 4.0e-5
  train.weight_decay: 0
  train.averaging: 0

paper-mit-states: { <<: *paper, loss.beta: 0.5, train.epochs: 800 }
paper-ut-zappos: { <<: *paper, train.epochs: 500 }
paper-cgqa: { <<: *paper, train.epochs: 1000 }
