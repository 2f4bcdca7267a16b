# Sends every request of a call to the pod that holds it in memory. Clients set the header, on gRPC as metadata.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: callmem
spec:
  host: callmem
  trafficPolicy:
    loadBalancer:
      consistentHash:
        httpHeaderName: x-call-id
        ringHash: {minimumRingSize: 8192}
    connectionPool:
      # The one port speaks both gRPC and HTTP/1.1.
      http: {useClientProtocol: true}
