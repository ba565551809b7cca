# Every kind of pool at once.
image: cultivar
broker:
  settings: { broker.lease_seconds: 60 }
pools:
  h100: { replicas: 8, image: cultivar-cuda, settings: { worker.drain_seconds: 50 } }
  b200: { replicas: 4, image: cultivar-cuda }
  trn2: { replicas: 2, image: cultivar-neuron }
  cpu: { replicas: 1, target: cpu }
  models: { replicas: 1, models: ["openai:NAME"], modelSecret: model-keys }
