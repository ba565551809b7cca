# Required: an image that you built from deploy/container/Containerfile.
image: ""
imagePullSecrets: []

# An existing Secret with the entries `key` and `redis-password`.
secret: cultivar

# Lets only the broker reach Redis, and workers without models only the broker and DNS.
networkPolicy: true

broker:
  settings: {} # Such as broker.lease_seconds: 60
  resources:
    requests: { cpu: "1", memory: 2Gi }

redis:
  storage: 20Gi
  storageClass: "" # The cluster's default.
  resources:
    requests: { cpu: 500m, memory: 4Gi }

# A pool runs once it has replicas. Add as many as you like, with these keys:
#
#   replicas      pods
#   target        cuda, neuron or cpu. With none, the pool offers only its models.
#   models        each as --model takes it
#   modelSecret   a Secret whose entries, such as OPENAI_API_KEY, become variables
#   image         in place of the one above
#   settings      each as --set takes it
#   resources, nodeSelector, tolerations, runtimeClassName
#
# The broker and Redis take nodeSelector and tolerations too.
pools:
  h100:
    replicas: 0
    target: cuda
    resources: &one-gpu
      requests: { cpu: "8", memory: 64Gi }
      limits: { nvidia.com/gpu: 1 }
    nodeSelector: { nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3 }
    tolerations: &gpu-taint
      - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
  b200:
    replicas: 0
    target: cuda
    resources: *one-gpu
    nodeSelector: { nvidia.com/gpu.product: NVIDIA-B200 }
    tolerations: *gpu-taint
  trn2:
    replicas: 0
    target: neuron
    resources:
      requests: { cpu: "8", memory: 64Gi }
      limits: { aws.amazon.com/neuron: 1 }
    nodeSelector: { node.kubernetes.io/instance-type: trn2.48xlarge }
    tolerations:
      - { key: aws.amazon.com/neuron, operator: Exists, effect: NoSchedule }
  models:
    replicas: 0
    models: []
    resources:
      requests: { cpu: 250m, memory: 512Mi }
