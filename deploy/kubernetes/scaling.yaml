apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: callmem
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: callmem}
  minReplicas: 3
  # With two more during a rollout, their connections fit in Postgres's default of 100, of which 3 are reserved.
  maxReplicas: 10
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
