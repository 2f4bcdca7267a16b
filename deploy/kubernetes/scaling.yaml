apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: callmem
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: callmem}
  minReplicas: 3
  # Each takes up to 16 connections to Postgres.
  maxReplicas: 12
  metrics:
    # Low, because limits.live_calls is reached at about twice this, and new calls are then refused.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 20}
  behavior:
    # The calls of a pod that goes are reloaded elsewhere, so pods go one at a time.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: callmem
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: callmem}
