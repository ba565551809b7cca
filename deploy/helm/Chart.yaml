apiVersion: v2
name: cultivar
description: A Cultivar broker, its Redis, and pools of workers
version: 0.1.0
kubeVersion: ">=1.27.0-0"
